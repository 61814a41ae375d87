#pragma once

#include <string>

#include "records/json/tree.h"

namespace warpglass::gpu {
struct Description;
}

namespace warpglass::rt {
struct Masks;
struct Picture;
struct Scene;
struct Study;
}  // namespace warpglass::rt

namespace warpglass::report {

/// The results of `trace`. Its top level repeats the figures of the last mode.
Json trace_document(const rt::Study& study, const gpu::Description& gpu);

/// A picture as a page embeds it.
std::string data_address(const rt::Picture& picture);

/// Adds the pictures that the HTML page shows.
void add_trace_pictures(const rt::Study& study, Json& document);

/// The modes in one table.
std::string modes_table(const Json& document);
std::string trace_text(const Json& document);

Json bake_document(const rt::Scene& scene, const rt::Masks& masks);
std::string bake_text(const Json& document);

}  // namespace warpglass::report
