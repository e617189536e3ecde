import sys

from accom_bayes.cli import run

if __name__ == "__main__":
    sys.exit(run())
