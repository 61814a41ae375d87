// The spatial transformer's bilinear sampler, which serves PyTorch's `grid_sample`.

#include <cmath>

#include "api/dnn/descriptors.h"
#include "api/entry/binding.h"

namespace warpglass::api::dnn {
namespace {

struct Sampler {};

/// One of the four input pixels around a sample.
struct Corner {
  size_t point;  ///< In the grid.
  size_t input;
  size_t output;
  double weight;
  double slope_x;  ///< Of the weight, by the grid's coordinates.
  double slope_y;
};

Tensor grid_for(const Tensor& x, const Tensor& y, Address address) {
  require(x.sizes.size() == 4 && y.sizes.size() == 4 && x.sizes[0] == y.sizes[0] &&
          x.sizes[1] == y.sizes[1] && address != 0);
  return Tensor::packed(address, x.type, {y.sizes[0], y.sizes[2], y.sizes[3], 2});
}

/// The grid's -1 and 1 are the centres of the outermost pixels, and beyond them are zeros.
void for_each_corner(const Tensor& x, const Tensor& y, const Tensor& grid, auto visit) {
  const std::vector<double> points = grid.read<double>();
  const int64_t channels = x.sizes[1];
  const int64_t plane = y.size(2);
  const int64_t input_plane = x.size(2);
  const auto last_x = static_cast<double>(x.sizes[3] - 1);
  const auto last_y = static_cast<double>(x.sizes[2] - 1);
  for (size_t point = 0; point < points.size() / 2; ++point) {
    const double at_x = (points[2 * point] + 1) * last_x / 2;
    const double at_y = (points[2 * point + 1] + 1) * last_y / 2;
    for (const int corner : {0, 1, 2, 3}) {
      const double column = std::floor(at_x) + (corner & 1);
      const double row = std::floor(at_y) + (corner >> 1);
      if (!(column >= 0 && column <= last_x && row >= 0 && row <= last_y)) continue;
      const double across = 1 - std::abs(at_x - column);
      const double down = 1 - std::abs(at_y - row);
      const auto pixel = static_cast<size_t>(row * (last_x + 1) + column);
      for (size_t channel = point / plane * channels, end = channel + channels; channel < end;
           ++channel) {
        visit(Corner{point, channel * input_plane + pixel, channel * plane + point % plane,
                     across * down, ((corner & 1) - 0.5) * down * last_x,
                     ((corner >> 1) - 0.5) * across * last_y});
      }
    }
  }
}

void set(Sampler* sampler, int kind) {
  object_of(sampler);
  require(kind == 0);
}

void sample(Handle* handle, Unused, const void* alpha, Tensor* x_layout, Address x_at,
            Address grid_at, const void* beta, Tensor* y_layout, Address y_at) {
  const Tensor x = tensor_at(x_layout, x_at);
  const Output y(tensor_at(y_layout, y_at), alpha, beta);
  const Tensor grid = grid_for(x, y.tensor, grid_at);
  enqueue_library_work(stream_in(handle), work_on({x, grid, y.if_read()}, {y.tensor}), [=] {
    const auto inputs = x.read<double>();
    std::vector<double> outputs(y.tensor.size());
    for_each_corner(x, y.tensor, grid, [&](const Corner& corner) {
      outputs[corner.output] += inputs[corner.input] * corner.weight;
    });
    y.write(std::move(outputs));
  });
}

void differentiate(Handle* handle, Unused, const void* alpha, Tensor* x_layout, Address x_at,
                   const void* beta, Tensor* dx_layout, Address dx_at, const void* grid_alpha,
                   Tensor* dy_layout, Address dy_at, Address grid_at, const void* grid_beta,
                   Address d_grid_at) {
  const Tensor x = tensor_at(x_layout, x_at);
  const Tensor dy = tensor_at(dy_layout, dy_at);
  const Tensor grid = grid_for(x, dy, grid_at);
  const Output dx(tensor_at(dx_layout, dx_at), alpha, beta);
  const Output d_grid(grid_for(x, dy, d_grid_at), grid_alpha, grid_beta);
  require(dx.tensor.sizes == x.sizes);
  enqueue_library_work(
      stream_in(handle),
      work_on({x, dy, grid, dx.if_read(), d_grid.if_read()}, {dx.tensor, d_grid.tensor}), [=] {
        const auto inputs = x.read<double>();
        const auto slopes = dy.read<double>();
        std::vector<double> by_input(x.size());
        std::vector<double> by_point(grid.size());
        for_each_corner(x, dy, grid, [&](const Corner& corner) {
          by_input[corner.input] += slopes[corner.output] * corner.weight;
          by_point[2 * corner.point] +=
              slopes[corner.output] * inputs[corner.input] * corner.slope_x;
          by_point[2 * corner.point + 1] +=
              slopes[corner.output] * inputs[corner.input] * corner.slope_y;
        });
        dx.write(std::move(by_input));
        d_grid.write(std::move(by_point));
      });
}

const Bindings kBindings{
    bind<create_object<Sampler>, Needs::Nothing>("cudnnCreateSpatialTransformerDescriptor"),
    bind<destroy_object<Sampler>, Needs::Nothing>("cudnnDestroySpatialTransformerDescriptor"),
    bind<set, Needs::Nothing>("cudnnSetSpatialTransformerNdDescriptor"),
    bind<sample>("cudnnSpatialTfSamplerForward"),
    bind<differentiate>("cudnnSpatialTfSamplerBackward"),
};

}  // namespace
}  // namespace warpglass::api::dnn
