// A copy of fmt's compiled part. The shared library would allocate with the program's
// `operator new`. This file is compiled so that its inline functions are kept.

#define FMT_HEADER_ONLY
#include <fmt/format.h>

namespace fmt::detail {

template auto dragonbox::to_decimal(float) noexcept -> dragonbox::decimal_fp<float>;
template auto dragonbox::to_decimal(double) noexcept -> dragonbox::decimal_fp<double>;
template auto thousands_sep_impl(locale_ref) -> thousands_sep_result<char>;
template auto decimal_point_impl(locale_ref) -> char;

}  // namespace fmt::detail
