"""The strings in which some words have given way to those that a table lists for them."""

import dataclasses

from dam_ibp.verify.perturbations.edits import Site, SiteEdits


@dataclasses.dataclass(frozen=True, kw_only=True)
class Substitutions(SiteEdits):
    """`places` has a site for each word or phrase of the text that has substitutes.

    >>> places = (Site(0, 4, ("Fine", "Nice")), Site(5, 9, ("movie",)))
    >>> [e.text for e in Substitutions(text="Good film!", places=places, max_edits=2).of_size(2)]
    ['Fine movie!', 'Nice movie!']
    """

    places: tuple[Site, ...]

    @property
    def sites(self) -> tuple[Site, ...]:
        return self.places
