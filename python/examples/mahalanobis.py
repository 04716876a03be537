"""Finds the Mahalanobis distance from each query to each point. This is a ready kernel, so it needs no Rust."""

import numpy as np
from common import best_time, options

import kernelsmith as ks


def main() -> None:
    given, random = options(__doc__), np.random.default_rng(0)
    m, n, d = (5, 200, 8) if given.small else (100, 300_000, 128)
    mixing = random.normal(size=(d, d))
    queries, points = random.normal(size=(m, d)) @ mixing, random.normal(size=(n, d)) @ mixing
    inverse_covariance = np.linalg.inv(np.cov(points, rowvar=False))

    metric = ks.Mahalanobis(ks.asarray(points, device=given.device), inverse_covariance)
    on_device = ks.asarray(queries, device=given.device)
    distances = metric.distances(on_device)

    differences = queries[:, None] - points[:200]
    expected = np.sqrt(((differences @ inverse_covariance) * differences).sum(-1))
    np.testing.assert_allclose(distances[:, :200], expected, rtol=1e-8)

    time = best_time(lambda: metric.distances(on_device, out=distances))
    print(f"{m} x {n:,} distances in {d} dimensions on {distances.device}: {time}, close to NumPy's")


if __name__ == "__main__":
    main()
