import sys

from accom_bayes.cli import main

if __name__ == "__main__":
    sys.exit(main())
