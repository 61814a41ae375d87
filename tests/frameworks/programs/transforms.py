"""JAX, against NumPy."""

import jax
import jax.numpy as jnp
import numpy as np

assert jax.devices()[0].platform == "gpu"
x = np.arange(64, dtype=np.float32).reshape(8, 8) / 64 + np.eye(8, dtype=np.float32)
for case in [
    lambda xp, a: xp.tanh(a).sum(),
    lambda xp, a: a @ a,
    lambda xp, a: xp.fft.fft(a),
    lambda xp, a: xp.linalg.inv(a),
]:
    np.testing.assert_allclose(jax.jit(case, static_argnums=0)(jnp, x), case(np, x), atol=1e-4)

images, filters = np.ones((2, 4, 8, 8), np.float32), np.ones((4, 4, 3, 3), np.float32)
gradient = jax.grad(lambda w: jax.nn.relu(jax.lax.conv(images, w, (1, 1), "VALID")).sum())
np.testing.assert_array_equal(jax.jit(gradient)(filters), filters * 2 * 6 * 6)
print("PASS")
