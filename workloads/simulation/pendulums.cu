// Simulation: Runge-Kutta steps of many damped pendulums, in double precision.
#define NAME "pendulums"
#include "../reference/common.h"

__host__ __device__ double swing(double angle, int steps) {
  const double h = 0.01;
  const auto force = [](double x, double v) { return -sin(x) - 0.1 * v; };
  double v = 0;
  for (int step = 0; step < steps; step++) {
    const double a1 = force(angle, v), v2 = v + h / 2 * a1;
    const double a2 = force(angle + h / 2 * v, v2), v3 = v + h / 2 * a2;
    const double a3 = force(angle + h / 2 * v2, v3), v4 = v + h * a3;
    const double a4 = force(angle + h * v3, v4);
    angle += h / 6 * (v + 2 * v2 + 2 * v3 + v4);
    v += h / 6 * (a1 + 2 * a2 + 2 * a3 + a4);
  }
  return angle;
}

__global__ void integrate(double* angles, int steps) {
  const int i = blockIdx.x * blockDim.x + threadIdx.x;
  angles[i] = swing(i * 4e-5, steps);
}

int main() {
  const int count = 1 << 16, steps = 24;
  double* dAngles = deviceAlloc<double>(count);
  integrate<<<count / 128, 128>>>(dAngles, steps);
  expectNear("angle", 5000, download(dAngles, count)[5000], swing(5000 * 4e-5, steps), 1e-12);
  return pass();
}
