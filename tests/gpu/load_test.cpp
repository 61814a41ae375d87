#include "gpu/load.h"

#include <gtest/gtest.h>

#include "gpu/keys.h"
#include "support/error.h"
#include "support/files.h"

namespace warpglass::gpu {
namespace {

std::string saved(const std::string& name, const std::string& text) {
  std::string path = testing::TempDir() + name;
  write_file(path, text);
  return path;
}

void expect_refusal(const std::string& gpu, const std::vector<std::string>& overrides,
                    const std::string& words) {
  try {
    load(gpu, overrides);
    ADD_FAILURE() << "accepted; expected: " << words;
  } catch (const Error& error) {
    EXPECT_NE(std::string(error.what()).find(words), std::string::npos) << error.what();
  }
}

TEST(Load, NamesIgnoreCaseSpacesAndHyphens) { EXPECT_EQ(load(" H-100 ").units, 132U); }

TEST(Load, DerivesBandwidthsFromPinsAndLanes) {
  EXPECT_NEAR(load("h100").dram.bandwidth.count(), 3352, 1);
  EXPECT_NEAR(load("h100", {{"host.pcie_generation=4"}}).host.bandwidth.count(), 31.508, 0.001);
  EXPECT_EQ(load("h100", {{"dram.bandwidth=1 TB/s"}}).dram.bandwidth.count(), 1000);
}

TEST(Load, AFileGivesOnlyWhatDiffersFromItsBase) {
  const Description gpu = load(saved("half.toml",
                                     "\xEF\xBB\xBF"
                                     "base = \"H100\"\r\n[l2]\r\nsize = \"25MiB\" # a guess\r\n"));
  EXPECT_EQ(gpu.name, "half");
  EXPECT_EQ(gpu.units, 132U);
  EXPECT_EQ(gpu.l2.size, kMiB * 25);
  EXPECT_EQ(gpu.sources.at("l2.size"), "a guess");
  EXPECT_EQ(gpu.confidence, "estimated");
}

TEST(Load, EveryBuiltinSurvivesTheTripThroughText) {
  for (const std::string& name : builtin_names()) {
    const Description gpu = load(name, {{"title=a \"b\" # c\\"}});
    const Description again = from_text(to_text(gpu));
    EXPECT_EQ(again.title, "a \"b\" # c\\");
    EXPECT_EQ(again.name, name);
    EXPECT_EQ(again.dram.bandwidth, gpu.dram.bandwidth);
    EXPECT_EQ(to_text(again), to_text(gpu));
  }
}

TEST(Load, EveryNumberOfEveryBuiltinHasASource) {
  for (const std::string& name : builtin_names()) {
    Description gpu = load(name);
    for (const Key& key : keys_of(gpu)) {
      const auto given = gpu.sources.find(key.name);
      if (given == gpu.sources.end() || std::holds_alternative<std::string*>(key.field)) continue;
      EXPECT_NE(given->second, "") << "gpus/" << name << ".toml: " << key.name;
    }
  }
}

TEST(Load, SuggestsTheNearestNameAndKey) {
  expect_refusal("h1000", {}, "did you mean 'h100'");
  expect_refusal("h100", {"l2.sise=1MiB"}, "did you mean 'l2.size'");
  expect_refusal("h100", {"units"}, "KEY=VALUE");
  expect_refusal("h100", {"mode=cu"}, "no CU and WGP modes");
}

TEST(Load, AWrongDescriptionGetsFileLineAndCause) {
  const auto refuse = [](const std::string& line, const std::string& words) {
    expect_refusal(saved("wrong.toml", "base = \"h100\"\n" + line), {}, "wrong.toml:2: " + words);
  };
  refuse("colour = 3", "unknown key 'colour'");
  refuse("clock.mhz = \"3 GB/s\"", "clock.mhz: '3 GB/s' has the wrong unit");
  refuse("shared.banks = 0", "shared.banks is 0");
  refuse("l2.ways = 7", "l2.size (50 MiB) does not divide into sets");
  refuse("units = [1]", "units must be one");
  refuse("units = 1.5", "units: '1.5' is not a whole number");
  refuse("units = ", "");
  saved("b.toml", "base = \"a.toml\"");
  expect_refusal(saved("a.toml", "base = \"b.toml\""), {}, "b.toml:1: base 'a.toml' leads back");
}

}  // namespace
}  // namespace warpglass::gpu
