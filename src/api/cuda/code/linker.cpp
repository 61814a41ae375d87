// The driver's linker. What it calls a cubin is here the inputs' PTX, joined into one text.

#include <unistd.h>

#include "api/cuda/code/image.h"
#include "api/cuda/code/jit_options.h"
#include "api/cuda/code/kept_ptx.h"
#include "api/cuda/code/validate.h"
#include "api/cuda/context.h"
#include "api/entry/binding.h"
#include "ptx/parse.h"
#include "support/files.h"

namespace warpglass::api {
namespace {

struct Link {
  JitOptions options;
  std::vector<std::string> units;
  std::string linked;
};

using Links = Registry<Link>;

void create(unsigned count, CUjit_option* names, void** values, Link** link) {
  at(link) = Links::create(JitOptions(count, names, values));
}

[[noreturn]] void refuse_link(const Link& link, int status, const std::string& why) {
  link.options.log_error(why);
  refuse(status, "cannot link a module: " + why);
}

std::vector<std::string> units_in(CUjitInputType type, const std::string& bytes) {
  if (type == CU_JIT_INPUT_OBJECT || type == CU_JIT_INPUT_LIBRARY) return units_in_host_code(bytes);
  if (type == CU_JIT_INPUT_NVVM) fail<Unsupported>("the driver does not link NVVM; use nvJitLink");
  if (type == CU_JIT_INPUT_PTX) {
    ptx::parse(std::vector<std::string_view>{bytes.c_str()});
  } else if (is_text(bytes.c_str()) && !bytes.starts_with(kLinkedMark)) {
    throw RefusedCode(CUDA_ERROR_INVALID_IMAGE, "an input is not a cubin or a fat binary");
  }
  return code_in(bytes.c_str()).ptx;
}

void add_data(Link* handle, CUjitInputType type, const char* data, size_t size,
              const char* /*name*/, unsigned count, CUjit_option* names, void** values) {
  Link& link = Links::get(handle);
  require(type >= 0 && type < CU_JIT_NUM_INPUT_TYPES);
  const JitOptions checked(count, names, values);
  try {
    std::ranges::move(units_in(type, std::string(&at(data), size)), std::back_inserter(link.units));
  } catch (const Unsupported&) {
    throw;
  } catch (const RefusedCode& refused) {
    refuse_link(link, refused.status, refused.what());
  } catch (const Error& error) {
    refuse_link(link, CUDA_ERROR_INVALID_PTX, error.what());
  }
}

void add_file(Link* link, CUjitInputType type, const char* path, unsigned count,
              CUjit_option* names, void** values) {
  require(::access(&at(path), R_OK) == 0, CUDA_ERROR_FILE_NOT_FOUND);
  // The device runtime serves only dynamic parallelism, which is refused where it is used.
  if (std::string_view(path).ends_with("libcudadevrt.a")) return;
  const std::string bytes = read_file(path, ptx::kMaxModuleSize);
  add_data(link, type, bytes.data(), bytes.size(), path, count, names, values);
}

void complete(Link* handle, void** image, size_t* size) {
  Link& link = Links::get(handle);
  try {
    const std::string undefined = find_undefined(
        ptx::parse(std::vector<std::string_view>(link.units.begin(), link.units.end())));
    if (!undefined.empty()) fail("{} is used but not defined", undefined);
  } catch (const Error& error) {
    refuse_link(link, CUDA_ERROR_INVALID_SOURCE, error.what());
  }
  ptx::AssemblerOptions options;
  link.options.apply_to(options);
  link.linked = fmt::format("{}{}\n{}", kLinkedMark, ptx::write_assembler_options(options),
                            join_units(link.units));
  set_if_wanted(image, link.linked.data());
  set_if_wanted(size, link.linked.size() + 1);
}

void destroy(Link* link) { Links::remove(link); }

const Bindings kBindings{
    bind<create>(API(cuLinkCreate), "cuLinkCreate"),
    bind<add_data>(API(cuLinkAddData), "cuLinkAddData"),
    bind<add_file>(API(cuLinkAddFile), "cuLinkAddFile"),
    bind<complete>(API(cuLinkComplete)),
    bind<destroy, Needs::Driver>(API(cuLinkDestroy)),
};

}  // namespace
}  // namespace warpglass::api
