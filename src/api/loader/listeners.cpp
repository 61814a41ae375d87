#include "api/loader/listeners.h"

#include <algorithm>
#include <cstring>
#include <map>
#include <mutex>
#include <vector>

#include "api/cuda/code/image.h"
#include "api/cuda/code/kept_ptx.h"
#include "ptx/fat_binary.h"
#include "ptx/parse.h"
#include "support/error.h"
#include "support/files.h"

namespace warpglass::api {
namespace {

using Handle = void*;

/// A pair of functions that give the size of a result and then the result.
struct Result {
  int (*get_size)(Handle, size_t*) = nullptr;
  int (*get)(Handle, char*) = nullptr;

  size_t size_for(Handle handle) const {
    size_t size = 0;
    return get_size(handle, &size) == 0 ? size : 0;
  }
  std::string read(Handle handle) const {
    std::string bytes(size_for(handle), '\0');
    return !bytes.empty() && get(handle, bytes.data()) == 0 ? bytes : std::string();
  }
};

struct {
  Result cubin;
  Result ptx;
} compiler;

struct {
  int (*create)(Handle*, uint32_t, const char* const*);
  int (*add_data)(Handle, int, const void*, size_t, const char*);
  int (*add_file)(Handle, int, const char*);
  int (*complete)(Handle);
  int (*destroy)(Handle*);
  Result cubin;
  Result ptx;
} linker;

/// nvJitLinkInputType
enum InputType { Cubin = 1, Ptx, Intermediate, FatBinary, Object, Library };

struct Link {
  std::vector<std::string> options;
  std::vector<std::pair<int, std::string>> inputs;
};

std::mutex links_mutex;
auto& links = *new std::map<Handle, Link>;

Link& link_of(Handle handle) {
  const std::lock_guard lock(links_mutex);
  return links[handle];
}

/// If the PTX cannot be had, loading the cubin says so; the compilation itself has succeeded.
void keep(std::string_view cubin, const std::function<std::vector<std::string>()>& find_ptx) {
  try {
    keep_ptx(cubin, find_ptx());
  } catch (const Error&) {
    return;
  }
}

int get_compiled_cubin(Handle program, char* cubin) {
  const int status = compiler.cubin.get(program, cubin);
  if (status != 0) return status;
  keep({cubin, compiler.cubin.size_for(program)},
       [&] { return std::vector{compiler.ptx.read(program)}; });
  return status;
}

int create_link(Handle* handle, uint32_t count, const char* const* options) {
  const int status = linker.create(handle, count, options);
  if (status == 0) link_of(*handle) = {{options, options + count}};
  return status;
}

int add_data(Handle handle, int type, const void* data, size_t size, const char* name) {
  const int status = linker.add_data(handle, type, data, size, name);
  if (status == 0)
    link_of(handle).inputs.emplace_back(type, std::string(static_cast<const char*>(data), size));
  return status;
}

int add_file(Handle handle, int type, const char* path) {
  const int status = linker.add_file(handle, type, path);
  if (status != 0 || std::string_view(path).ends_with("libcudadevrt.a")) return status;
  try {
    link_of(handle).inputs.emplace_back(type, read_file(path, ptx::kMaxModuleSize));
  } catch (const Error&) {
    link_of(handle).inputs.emplace_back(Cubin, "");
  }
  return status;
}

int destroy_link(Handle* handle) {
  if (handle != nullptr) {
    const std::lock_guard lock(links_mutex);
    links.erase(*handle);
  }
  return linker.destroy(handle);
}

/// Links the inputs that are in NVIDIA's intermediate form again, stopping at PTX.
std::string link_to_ptx(const Link& link,
                        const std::vector<const std::pair<int, std::string>*>& inputs) {
  std::vector<const char*> options{"-lto", "-ptx"};
  for (const std::string& option : link.options) {
    if (option != "-lto" && option != "-ptx") options.push_back(option.c_str());
  }
  Handle handle = nullptr;
  bool linked = linker.create(&handle, options.size(), options.data()) == 0;
  for (const auto* input : inputs) {
    linked = linked && linker.add_data(handle, input->first, input->second.data(),
                                       input->second.size(), "input") == 0;
  }
  std::string text = linked && linker.complete(handle) == 0 ? linker.ptx.read(handle) : "";
  linker.destroy(&handle);
  if (text.empty()) fail("nvJitLink gave no PTX");
  return text;
}

std::vector<std::string> ptx_of(const Link& link) {
  const bool optimises = std::ranges::count(link.options, "-lto") > 0;
  std::vector<std::string> units;
  std::vector<const std::pair<int, std::string>*> intermediate;
  for (const auto& input : link.inputs) {
    const auto& [type, bytes] = input;
    const bool is_ptx =
        type == Ptx || (type > Library && bytes.find("\n.version ") != std::string::npos);
    if (optimises && !is_ptx && type != Cubin) {
      intermediate.push_back(&input);
    } else if (type == Object || type == Library) {
      std::ranges::move(units_in_host_code(bytes), std::back_inserter(units));
    } else {
      std::ranges::move(is_ptx ? split_units(bytes.c_str()) : code_in(bytes.c_str()).ptx,
                        std::back_inserter(units));
    }
  }
  if (!intermediate.empty()) units.push_back(link_to_ptx(link, intermediate));
  return units;
}

int get_linked_cubin(Handle handle, char* cubin) {
  const int status = linker.cubin.get(handle, cubin);
  if (status == 0)
    keep({cubin, linker.cubin.size_for(handle)}, [&] { return ptx_of(link_of(handle)); });
  return status;
}

/// "__nvJitLinkCreate_13_0" is "nvJitLinkCreate".
std::string_view without_version(std::string_view name) {
  if (name.starts_with("__")) name.remove_prefix(2);
  return name.substr(0, name.find('_'));
}

template <class Function>
void remember(Function*& original, const FindOriginal& find, const std::string& name) {
  if (original == nullptr) original = reinterpret_cast<Function*>(find(name));
}

void remember(Result& result, const FindOriginal& find, const std::string& name) {
  remember(result.get_size, find, name + "Size");
  remember(result.get, find, name);
}

}  // namespace

void* listener_for(std::string_view name, const FindOriginal& find) {
  if (name == "nvrtcGetCUBIN" && compiler.cubin.get == nullptr) {
    remember(compiler.cubin, find, "nvrtcGetCUBIN");
    remember(compiler.ptx, find, "nvrtcGetPTX");
    return reinterpret_cast<void*>(get_compiled_cubin);
  }
  const std::map<std::string_view, void*> wrappers{
      {"nvJitLinkCreate", reinterpret_cast<void*>(create_link)},
      {"nvJitLinkAddData", reinterpret_cast<void*>(add_data)},
      {"nvJitLinkAddFile", reinterpret_cast<void*>(add_file)},
      {"nvJitLinkDestroy", reinterpret_cast<void*>(destroy_link)},
      {"nvJitLinkGetLinkedCubin", reinterpret_cast<void*>(get_linked_cubin)}};
  const auto wrapper = wrappers.find(without_version(name));
  if (wrapper == wrappers.end() || find("nvJitLinkCreate") == nullptr) return nullptr;
  remember(linker.create, find, "nvJitLinkCreate");
  remember(linker.add_data, find, "nvJitLinkAddData");
  remember(linker.add_file, find, "nvJitLinkAddFile");
  remember(linker.complete, find, "nvJitLinkComplete");
  remember(linker.destroy, find, "nvJitLinkDestroy");
  remember(linker.cubin, find, "nvJitLinkGetLinkedCubin");
  remember(linker.ptx, find, "nvJitLinkGetLinkedPtx");
  // A second copy of the library, of another version, has handles of its own.
  return find("nvJitLinkCreate") == reinterpret_cast<void*>(linker.create) ? wrapper->second
                                                                           : nullptr;
}

}  // namespace warpglass::api
