"""What was read, and a methods paragraph made from the options that were used."""

import re
from typing import Any

import pandas as pd

from accom_bayes import __version__, measures
from accom_bayes.bayes import Fit
from accom_bayes.bayes.priors import format_prior
from accom_bayes.bayes.sample import SampleProvenance
from accom_bayes.features.language import name_of
from accom_bayes.measures.own import UNNAMED
from accom_bayes.plan import span
from accom_bayes.report.sections import Section, Study
from accom_bayes.sentences import counted, is_score, listed

_PAPER = "Who Accommodates Whom?"
_REFERENCES = {
    "Abril-Pla et al., 2023": "Abril-Pla, O., et al. (2023). PyMC: A modern and comprehensive "
    "probabilistic programming framework in Python. PeerJ Computer Science, 9, e1516.",
    "Capretto et al., 2022": "Capretto, T., Piho, C., Kumar, R., Westfall, J., Yarkoni, T., & "
    "Martin, O. A. (2022). Bambi: A simple interface for fitting Bayesian linear models in Python. "
    "Journal of Statistical Software, 103(15), 1-29.",
    "Danescu-Niculescu-Mizil et al., 2011": "Danescu-Niculescu-Mizil, C., Gamon, M., & Dumais, S. "
    "(2011). Mark my words! Linguistic style accommodation in social media. Proceedings of WWW "
    "2011.",
    "Lewandowski et al., 2009": "Lewandowski, D., Kurowicka, D., & Joe, H. (2009). Generating "
    "random correlation matrices based on vines and extended onion method. Journal of "
    "Multivariate Analysis, 100(9), 1989-2001.",
    "Martin et al., 2026": "Martin, O. A., et al. (2026). ArviZ: A modular and flexible library "
    "for exploratory analysis of Bayesian models. Journal of Open Source Software, 11(119), 9889.",
    "Rubin, 1981": "Rubin, D. B. (1981). The Bayesian bootstrap. The Annals of Statistics, 9(1), "
    "130-134.",
    _PAPER: "Who Accommodates Whom? Bidirectional linguistic accommodation and progressive "
    "interpersonal convergence in human–AI conversations. [Add its authors and year.]",
}
_UPTAKE_OF_TEXT = (
    "Uptake is how much more a reply's rates resemble the partner's latest turn than the one "
    "before, given the speaker's own history, position, the turns' lengths and any turn that "
    "recurs across conversations. It leaves out runs of five words shared by the two speakers, and "
    "overall the categories of I and you."
)
_UPTAKE_OF_SCORE = (
    "Uptake is how much more a reply's score resembles the partner's latest than the one before, "
    "given the speaker's own history and position."
)
_TOKENISERS = {
    "default": "Fenced code and URLs were not counted as the speaker's words.",
    "paper": "Text was taken as written, code included, and tokenised as in that paper.",
}


def what_was_read(study: Study) -> Section:
    said = []
    if study.analysis.has_corpus:
        corpus = study.analysis.corpus
        said.append(
            f"The input ({corpus.format} format) gave "
            f"{counted(len(corpus.conversations), 'conversation')} with "
            f"{len(corpus.turns):,} turns."
        )
    if coverage := study.provenance.features.get("coverage"):
        said.append(f"The word list covers {coverage:.0%} of the words.")
    if not (counts := study.provenance.left_out):
        said.append("Nothing was left out.")
    left_out = pd.DataFrame({"number": counts.values(), "what": counts.keys()})
    return Section(said, tables={"left_out": left_out})


def methods(study: Study) -> Section:
    fit = study.fit
    text = " ".join([*_data(study.provenance), *_model(fit), *study.methods])
    cited = {
        "Abril-Pla et al., 2023": fit.model.engine == "bambi",
        "Danescu-Niculescu-Mizil et al., 2011": "coordination" in study.done,
        "Rubin, 1981": bool(study.provenance.bootstrapped or study.provenance.growth_turns),
        "Lewandowski et al., 2009": "correlation" in fit.idata["posterior"],
    }
    priors = pd.DataFrame(
        {"response": fit.model.spec.response, "term": name, "prior": format_prior(prior)}
        for name, prior in fit.model.spec.priors.items()
    )
    return Section(
        [text],
        tables={"model_priors": priors},
        notes=["`accom report INPUT --plan plan.json` runs this study again."],
        references=[entry for key, entry in _REFERENCES.items() if cited.get(key, True)],
    )


def _data(data: SampleProvenance) -> list[str]:
    window = "-".join(map(str, data.window or ()))
    measure = (measures.named(data.measure) if data.features else UNNAMED).description
    said = [
        f"We analysed {data.pairs:,} replies in "
        + counted(data.conversations, "conversation")
        + (f" (turns {window} of each speaker, counted from 0)" if window else "")
        + f" with accom_bayes {__version__}, in a within- versus between-conversation design "
        f"({_PAPER}).",
        *_features(data.features),
        f"The similarity of a reply to the turn it answered was {measure}.",
    ]
    if data.baseline != "unknown":
        seed = "" if data.baseline_seed is None else f" (seed {data.baseline_seed})"
        others = data.design.description(by_length=not is_score(data.measure))
        said.append(f"It was compared with {others}{seed}.")
    if data.people_given and data.baseline != "unknown":
        said.append("As there were few people, their other conversations stood in for strangers'.")
    if shared := " and ".join(data.within):
        shared = re.sub(r"~(\S+)", r"\1 (roughly)", shared)
        said.append(f"Strangers had the same {shared}.")
    return said


def _features(features: dict[str, Any]) -> list[str]:
    if "score" in features:
        return [f"Each turn was described by its score, “{features['score']}”, and by no text."]
    if "function" in features:
        return []
    if "description" in features:
        parser = f", by spaCy's {features['pipeline']}" if "pipeline" in features else ""
        first = f"Each turn was described by {features['description']}{parser}."
    elif features.get("extractor") == "function_words":
        own = features["lexicon"] == "function_words"
        name = "the package's model-labelled list of function words" if own else "our own lexicon"
        first = (
            f"Each turn was described by its rate of words in each category of {name} (hash "
            f"{features['lexicon_hash']})."
        )
    elif features.get("extractor") == "syntax":
        first = (
            "Each turn was described by its set of (dependency, head part of speech, dependent "
            f"part of speech) triples from spaCy's {features['pipeline']}."
        )
    else:
        return [f"Features came from the extractor “{features['extractor']}”."] if features else []
    said = [first, _TOKENISERS[features["tokeniser"]]]
    if codes := features.get("languages"):
        said.append(
            f"Conversations were in {listed(map(name_of, codes))}. Each was cut into words by its "
            "own language's rules, and a built-in list was that language's."
        )
    if features.get("drop_copied"):
        said.append("Spans copied from the turn answered were removed.")
    return said


def _model(fit: Fit) -> list[str]:
    spec, data = fit.model.spec, fit.terms.provenance
    family = spec.family.replace("_", "-").replace("gaussian", "Gaussian")
    said = [
        f"We fitted a hierarchical {family} model, written in Bambi's "
        f"notation (Capretto et al., 2022) as {'; '.join(spec.formulas)}, with the priors in the "
        "table below. Beta1 is the mean excess of similarity to the partner over the baseline, "
        "and beta3 its change per turn."
    ]
    if "cluster" in fit.model.matrices.groups:
        said.append(f"Conversations were nested in people or teams, in {data.clusters:,} clusters.")
    if "correlation" in fit.idata["posterior"]:
        said.append(
            f"Group effects had an LKJ({spec.lkj:g}) correlation prior (Lewandowski et al., 2009)."
        )
    if "residual_correlation" in fit.idata["posterior"]:
        said.append("The residuals of the two directions at one turn were allowed to correlate.")
    if fit.model.residuals.paired:
        said.append("A pair's two rows were modelled as their gap, and the strangers' given that.")
    if fit.model.slopes_within:
        said.append(
            "Beta3 is a slope within conversations, from turn 1; where these ended at different "
            "turns, it leaves out each one's last reply."
        )
        if data.slope_window and data.after_slope:
            said.append(f"It covers turns {span(data.slope_window)}.")
    if data.growth_turns:
        lengths = " with both turns' lengths held fixed" if data.has_lengths else ""
        said.append(
            "The gap by turn was estimated for both directions together, by least squares within "
            f"speakers{lengths}, without scripted openings or closing turns. It was smoothed by "
            "local linear regression. Its shape was judged by its slope, overall and on either "
            "side of the best of three turning points, allowing for overdispersion among turns."
        )
    if "net_uptake" in fit.scores:
        said.append(_UPTAKE_OF_SCORE if is_score(data.measure) else _UPTAKE_OF_TEXT)
        said.append(
            "Net uptake is uptake minus its value in the same turns read backwards. "
            "A side's following lies between its net uptake and its uptake."
        )
    if data.bootstrapped or data.growth_turns:
        said.append(
            "Terms outside that model were drawn, given its own, by a Bayesian bootstrap of "
            "clusters (Rubin, 1981), rescaled to the cluster jackknife's error, with t tails."
        )
    if fit.model.people_crossed:
        said.append(
            "As people had several partners, every interval was widened by the design effect of "
            "both people in each reply."
        )
    how = (
        "with the group effects integrated out"
        if fit.model.engine == "collapsed"
        else "through PyMC (Abril-Pla et al., 2023)"
    )
    said.append(
        f"Posteriors were sampled by nutpie's No-U-Turn sampler {how} (seed {fit.seed}) and "
        f"checked with ArviZ (Martin et al., 2026): {fit.diagnostics}. We report posterior "
        "means and equal-tailed 95% intervals."
    )
    return said
