"""What the dashboard may show of a public post's suggestions."""

from msgspec import structs

from tagreplay.candidates import Expansion
from tagreplay.indexes import UserPages
from tagreplay.personal import Profiles
from tagreplay.predictions import Prediction
from tagreplay.recommenders import Query

INDEXES = Profiles, UserPages


def censored(prediction: Prediction, query: Query) -> Prediction:
    """Without the tags and reasons that may tell of the author's private posts or views."""
    folksonomy, index = query.folksonomy, query.folksonomy.index(Profiles)
    profile = index.profiles[query.user]
    views = [
        Expansion(folksonomy, view) for view in folksonomy.windows.kept(query.user, query.time)
    ]
    title = folksonomy.cleaner.terms(query.title or "")
    on_resource = folksonomy.resources[query.resource or ""].counts(None)
    plain = {*prediction.tags, *title, *on_resource}

    tags = set().union(*prediction.suggested.values())
    telling = {tag for tag in tags if tag in profile.private or any(tag in each for each in views)}
    shown = {
        tag
        for tag in tags
        if tag in plain or tag in profile.public or (index.uses[tag].total and tag not in telling)
    }
    return structs.replace(
        prediction,
        suggested={
            label: [tag for tag in ranking if tag in shown]
            for label, ranking in prediction.suggested.items()
        },
        reasons={
            label: [
                "" if tag in telling else reason
                for tag, reason in zip(prediction.suggested[label], reasons, strict=True)
                if tag in shown
            ]
            for label, reasons in prediction.reasons.items()
        },
    )
