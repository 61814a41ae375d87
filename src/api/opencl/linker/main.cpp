extern "C" int warpglass_link_opencl(int argc, char** argv);

int main(int argc, char** argv) { return warpglass_link_opencl(argc, argv); }
