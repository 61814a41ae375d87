// The fetch of code that is too long for a launch to preload.
#define NAME "long_code"
#include "micro.h"

int main() {
  float* out = zeros<float>(1);
  for (auto kernel : {straight_code<6144>, straight_code<8192>, straight_code<12288>}) {
    for (int blocks : {1, kUnits}) kernel<<<blocks, 32>>>(out, 0.5f);
  }
  return finish();
}
