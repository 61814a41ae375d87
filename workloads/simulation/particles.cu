// Simulation: moving particles stored as an array of structures.
#define NAME "particles"
#include "../reference/common.h"

struct Particle {
  float position[3], velocity[3], mass;
};

__host__ __device__ void advance(Particle& p, float dt) {
  p.velocity[1] -= 9.8f * dt / p.mass;
  for (int d = 0; d < 3; d++) {
    p.position[d] += p.velocity[d] * dt;
    if (p.position[d] > 2) p.velocity[d] = -p.velocity[d];
  }
}

__global__ void move_particles(Particle* particles, float dt, int n) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  if (i < n) advance(particles[i], dt);
}

int main() {
  const int n = 1000000;
  auto values = Rng().floats(n * 7, 1, 2);
  float* dValues = upload(values);
  move_particles<<<ceilDiv(n, 128), 128>>>(reinterpret_cast<Particle*>(dValues), 0.1f, n);
  const auto got = download(dValues, n * 7);
  for (int i = 0; i < n; i += 11) {
    advance(reinterpret_cast<Particle*>(values.data())[i], 0.1f);
    expectNear("y", i, got[i * 7 + 1], values[i * 7 + 1], 1e-5);
  }
  return pass();
}
