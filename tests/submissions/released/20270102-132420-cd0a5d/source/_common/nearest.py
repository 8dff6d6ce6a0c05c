def nearest(x, y):
    x = x.reshape(-1, 64).astype(int)
    norms = (x * x).sum(1)
    return lambda images: y[(norms - 2 * images.reshape(-1, 64).astype(int) @ x.T).argmin(1)]
