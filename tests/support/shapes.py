from modelgraph.shape.model import train_shapes_without


def train_shape(shapes, folds, modes="all", residual=True, align="similarity"):
    return train_shapes_without([None], shapes, folds, modes, residual, align)[0]
