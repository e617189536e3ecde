from .analysis import similarities as similarities
from .bayes import Fit as Fit
from .bayes import Model as Model
from .bayes import load as load
from .bayes.model_comparison import compare_models as compare_models
from .coordination.analysis import coordination as coordination
from .corpus import Corpus as Corpus
from .corpus import read as read
from .errors import AccomError as AccomError
from .questions.categories import by_category as by_category
from .questions.comparison import compare as compare
from .questions.controls import ladder as ladder
from .questions.direction import uptake as uptake
from .questions.dynamics import dynamics as dynamics
from .questions.expressions import expressions as expressions
from .questions.groups import by_group as by_group
from .questions.levels import by_measure as by_measure
from .questions.outcome import outcome as outcome
from .questions.placebo import placebo as placebo
from .questions.power import power as power
from .questions.roles import by_role as by_role
from .replay.running import replay as replay
from .replication.battery import replicate as replicate
from .replication.parity import frequentist_check as frequentist_check
from .report.build import write_report as write_report
from .simulation.text import simulate as simulate

__version__: str
