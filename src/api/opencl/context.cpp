// Contexts and samplers.

#include <algorithm>
#include <array>

#include "api/opencl/entry.h"
#include "api/system.h"

namespace warpglass::api::opencl {
namespace {

using Notify = void (*)(const char*, const void*, size_t, void*);

cl_context make_context(const cl_context_properties* properties,
                        const std::vector<cl_device_id>& devices, Notify notify, void* data) {
  require(notify != nullptr || data == nullptr);
  const auto context = std::make_shared<Context>();
  context->properties = read_properties(
      properties, CL_INVALID_PROPERTY, [](cl_context_properties name, cl_context_properties value) {
        if (name == CL_CONTEXT_PLATFORM)
          require(reinterpret_cast<cl_platform_id>(value) == the_platform(), CL_INVALID_PLATFORM);
        return name == CL_CONTEXT_PLATFORM || name == CL_CONTEXT_INTEROP_USER_SYNC;
      });
  for (cl_device_id device : devices) {
    if (std::ranges::count(context->devices, device) > 0) continue;
    context->devices.push_back(device);
    if (index_of(device) != context->home())
      device_at(index_of(device)).memory().set_peer_access(context->home(), true);
  }
  return context->publish();
}

cl_context create_context(const cl_context_properties* properties, cl_uint count,
                          const cl_device_id* devices, Notify notify, void* data) {
  require(count > 0 && devices != nullptr);
  for (cl_uint i = 0; i < count; ++i) check_device(devices[i]);
  return make_context(properties, {devices, devices + count}, notify, data);
}

cl_context create_context_from_type(const cl_context_properties* properties, cl_device_type type,
                                    Notify notify, void* data) {
  return make_context(properties, devices_of_type(type), notify, data);
}

Info context_info(cl_context handle, cl_context_info name) {
  const Context& context = Context::of(handle);
  switch (name) {
    case CL_CONTEXT_REFERENCE_COUNT: return context.references();
    case CL_CONTEXT_NUM_DEVICES: return static_cast<cl_uint>(context.devices.size());
    case CL_CONTEXT_DEVICES: return context.devices;
    case CL_CONTEXT_PROPERTIES: return context.properties;
    default: unknown_query();
  }
}

void set_destructor_callback(cl_context handle, void (*callback)(cl_context, void*), void* data) {
  Context& context = Context::of(handle);
  require(callback != nullptr);
  context.destructor_callbacks.emplace_back([=] { callback(handle, data); });
}

cl_sampler create_sampler_with_properties(cl_context context,
                                          const cl_sampler_properties* properties) {
  const auto sampler = std::make_shared<Sampler>();
  sampler->context = Context::of(context).share();
  sampler->properties = read_properties(
      properties, CL_INVALID_VALUE, [&](cl_sampler_properties name, cl_sampler_properties value) {
        if (name == CL_SAMPLER_NORMALIZED_COORDS) sampler->is_normalized = value != CL_FALSE;
        if (name == CL_SAMPLER_ADDRESSING_MODE) sampler->addressing = value;
        if (name == CL_SAMPLER_FILTER_MODE) sampler->filter = value;
        return name >= CL_SAMPLER_NORMALIZED_COORDS && name <= CL_SAMPLER_FILTER_MODE;
      });
  require(sampler->filter == CL_FILTER_NEAREST || sampler->filter == CL_FILTER_LINEAR);
  require(sampler->addressing >= CL_ADDRESS_NONE &&
          sampler->addressing <= CL_ADDRESS_MIRRORED_REPEAT);
  return sampler->publish();
}

cl_sampler create_sampler(cl_context context, cl_bool is_normalized, cl_addressing_mode addressing,
                          cl_filter_mode filter) {
  const std::array<cl_sampler_properties, 7> properties = {CL_SAMPLER_NORMALIZED_COORDS,
                                                           is_normalized,
                                                           CL_SAMPLER_ADDRESSING_MODE,
                                                           addressing,
                                                           CL_SAMPLER_FILTER_MODE,
                                                           filter,
                                                           0};
  cl_sampler sampler = create_sampler_with_properties(context, properties.data());
  Sampler::of(sampler).properties.clear();
  return sampler;
}

Info sampler_info(cl_sampler handle, cl_sampler_info name) {
  const Sampler& sampler = Sampler::of(handle);
  switch (name) {
    case CL_SAMPLER_REFERENCE_COUNT: return sampler.references();
    case CL_SAMPLER_CONTEXT: return sampler.context->handle();
    case CL_SAMPLER_NORMALIZED_COORDS: return sampler.is_normalized;
    case CL_SAMPLER_ADDRESSING_MODE: return sampler.addressing;
    case CL_SAMPLER_FILTER_MODE: return sampler.filter;
    case CL_SAMPLER_PROPERTIES: return sampler.properties;
    default: unknown_query();
  }
}

}  // namespace

uint64_t Sampler::bits() const {
  return is_normalized | (addressing - CL_ADDRESS_NONE) << 1 |
         (filter == CL_FILTER_LINEAR ? 0x20 : 0x10);
}

void add_context_entries(cl_icd_dispatch& table) {
  table.clCreateContext = entry<create_context>;
  table.clCreateContextFromType = entry<create_context_from_type>;
  table.clRetainContext = entry<Context::retain_handle>;
  table.clReleaseContext = entry<Context::release_handle>;
  table.clGetContextInfo = entry<context_info>;
  table.clSetContextDestructorCallback = entry<set_destructor_callback>;
  table.clCreateSampler = entry<create_sampler>;
  table.clCreateSamplerWithProperties = entry<create_sampler_with_properties>;
  table.clRetainSampler = entry<Sampler::retain_handle>;
  table.clReleaseSampler = entry<Sampler::release_handle>;
  table.clGetSamplerInfo = entry<sampler_info>;
}

}  // namespace warpglass::api::opencl
