"""CuPy's fft, linalg, random and sparse, against NumPy."""

import cupy
import numpy as np
from cupyx.scipy import sparse

rng = np.random.default_rng(1)
for dtype in (np.float32, np.complex128):
    a = (
        rng.normal(size=(2, 6, 6))
        + (1j * rng.normal(size=(2, 6, 6)) if dtype is np.complex128 else 0)
    ).astype(dtype)
    positive = a @ a.conj().swapaxes(1, 2) + np.eye(6, dtype=dtype)
    cases = {
        "fft": lambda xp, a, _: xp.fft.fft(a, 10),
        "fftn": lambda xp, a, _: xp.fft.ifftn(a),
        "rfft": lambda xp, a, _: xp.fft.irfft2(xp.fft.rfft2(a.real) * 2),
        "solve": lambda xp, a, p: xp.linalg.solve(p, a) + xp.linalg.solve(p[0], a[0]),
        "inv": lambda xp, _, p: xp.linalg.inv(p) + xp.linalg.inv(p[0]),
        "det": lambda xp, a, _: xp.linalg.det(a) + xp.linalg.det(a[0]),
        "cholesky": lambda xp, _, p: xp.linalg.cholesky(p) + xp.linalg.cholesky(p[0]),
        "qr": lambda xp, a, _: abs(xp.linalg.qr(a)[0]) + abs(xp.linalg.qr(a[0])[1]),
        "svd": lambda xp, a, _: xp.linalg.svd(a)[1] + abs(xp.linalg.svd(a[0])[0][0]),
        "eigh": lambda xp, _, p: xp.linalg.eigvalsh(p) + abs(xp.linalg.eigh(p[0])[1][0]),
        "pinv": lambda xp, a, _: xp.linalg.pinv(a[0, :4]),
        "lstsq": lambda xp, a, _: xp.linalg.lstsq(a[0, :, :3], a[1, 0], rcond=None)[0],
        "products": lambda xp, a, p: (
            xp.einsum("bij,bjk->ik", a, p) + xp.vdot(a, p) + xp.linalg.norm(a)
        ),
        "sparse": lambda xp, a, p: (sparse.csr_matrix(a[0]) if xp is cupy else a[0]) @ p[0],
    }
    for name, case in cases.items():
        got = case(cupy, cupy.asarray(a), cupy.asarray(positive))
        np.testing.assert_allclose(
            got.get(), case(np, a, positive), rtol=2e-3, atol=2e-3, err_msg=name
        )

cupy.random.seed(1)
count = 20_000
for drawn, mean, deviation in [
    (cupy.random.rand(count), 0.5, 12**-0.5),
    (cupy.random.normal(1, 2, count + 1, dtype=np.float32), 1, 2),
    (cupy.random.randint(0, 100, count), 49.5, 28.87),
    (cupy.random.exponential(1, count), 1, 1),
    (cupy.random.gamma(4, 1, count), 4, 2),
    (cupy.random.permutation(100), 49.5, 28.87),
]:
    np.testing.assert_allclose(
        [drawn.get().mean(), drawn.get().std()], [mean, deviation], rtol=0.05
    )
print("PASS")
