"""Questions about all the shapes that a trained node can take."""

from modelgraph.shapespace.exploration import Exploration, explore
from modelgraph.shapespace.sizing import Cover, cover
from modelgraph.shapespace.space import Space, space_of

__all__ = ["Cover", "Exploration", "Space", "cover", "explore", "space_of"]
