"""The whole path on simulated chats, with what was planted beside what was found."""

from pathlib import Path

from accom_bayes.analysis import start
from accom_bayes.corpus import read
from accom_bayes.output import check_folder
from accom_bayes.plan import Plan
from accom_bayes.report.build import write_report
from accom_bayes.report.page import FILES
from accom_bayes.results import Result
from accom_bayes.simulation.text import save_messages, simulate
from accom_bayes.simulation.truth import true_effects
from accom_bayes.simulation.worlds import WORLDS

_WORLD = "both-adapt"
_CONVERSATIONS, _UNSEEN = 200, 2


def demo(folder: Path, plan: Plan, overwrite: bool) -> Result:
    check_folder(folder, FILES, overwrite)
    seed = 1 if plan.seed is None else plan.seed
    world, chats = WORLDS[_WORLD], folder / "simulated_chats.jsonl"
    planted = (
        f"These {_CONVERSATIONS} conversations are simulated. Planted: {world.model:.0%} of the "
        f"model's words and {world.user:.0%} of the user's follow the style of the partner's last "
        "turn, at every turn alike. The log also has other draws of the model's replies."
    )
    save_messages(simulate(world, _CONVERSATIONS, unseen=_UNSEEN, seed=seed), chats, overwrite)
    result = write_report(
        start(read(chats), plan), folder, seed=seed, banner=planted, overwrite=overwrite
    )
    estimates = result.estimates.join(
        true_effects(world).rename("planted"), on=["direction", "term"]
    )
    estimates.insert(2, "planted", estimates.pop("planted"))
    inside = estimates["planted"].between(estimates["lower"], estimates["upper"])
    shares = result.adaptation.drop(columns=["measure", "category", "prompts"], errors="ignore")
    shares.insert(3, "planted", [getattr(world, side) for side in shares["direction"]])
    return Result(
        "Demo on simulated conversations",
        {"estimates": estimates, "adaptation": shares},
        [planted, *result.facts["answer"]],
        [
            "Among the estimates, `planted` is each term's value in a very large corpus from the "
            f"same simulation. It lies inside {inside.sum()} of the {len(estimates)} intervals.",
            f"The chats are in {chats}. Open the report: {result.facts['page']}",
        ],
        facts=result.facts | {"simulated": True, "left_out": result.left_out},
    )
