// Memory and events that processes share. Each topic forks before it uses CUDA.

#include <sys/socket.h>
#include <sys/wait.h>
#include <unistd.h>

#include "topics.h"

constexpr size_t kBytes = 4 << 20;

__global__ void add(int* word, int more) { *word += more; }

int word_at(const void* address) { return download(static_cast<const int*>(address), 1)[0]; }

/// One end of the pair of sockets between the processes.
struct Channel {
  int socket;

  template <class T>
  void send(const T& value) const {
    CHECK(write(socket, &value, sizeof value) != sizeof value);
  }
  template <class T = char>
  T receive() const {
    T value;
    CHECK(read(socket, &value, sizeof value) != sizeof value);
    return value;
  }
  /// Lets the other process take its turn.
  void pass() const {
    send('.');
    receive();
  }

  /// Sends `descriptor`, or receives one if it is negative.
  int carry(int descriptor) const {
    char byte = 0;
    iovec data{&byte, 1};
    alignas(cmsghdr) char control[CMSG_SPACE(sizeof(int))] = {};
    msghdr message{nullptr, 0, &data, 1, control, sizeof control};
    cmsghdr* header = CMSG_FIRSTHDR(&message);
    *header = {CMSG_LEN(sizeof(int)), SOL_SOCKET, SCM_RIGHTS};
    memcpy(CMSG_DATA(header), &descriptor, sizeof(int));
    CHECK((descriptor < 0 ? recvmsg(socket, &message, 0) : sendmsg(socket, &message, 0)) != 1);
    memcpy(&descriptor, CMSG_DATA(header), sizeof(int));
    return descriptor;
  }
};

void in_two_processes(void (*owner)(Channel), void (*guest)(Channel)) {
  int sockets[2];
  CHECK(socketpair(AF_UNIX, SOCK_STREAM, 0, sockets));
  const bool is_guest = fork() == 0;
  close(sockets[is_guest]);
  (is_guest ? guest : owner)({sockets[!is_guest]});
  if (is_guest) exit(0);
  close(sockets[1]);
  wait(nullptr);
}

void handles() {
  cudaIpcMemHandle_t handle, again;
  char *device, *managed, *pinned, *pooled, on_stack;
  CHECK(cudaMalloc(&device, kBytes));
  CHECK(cudaMallocManaged(&managed, kBytes));
  CHECK(cudaMallocHost(&pinned, kBytes));
  CHECK(cudaMallocAsync(&pooled, kBytes, nullptr));
  SHOW(cudaIpcGetMemHandle(&handle, device));
  SHOW(cudaIpcGetMemHandle(&again, device));
  SHOW(memcmp(&handle, &again, sizeof handle) == 0);
  SHOW(cudaIpcGetMemHandle(&again, device + 512));
  SHOW(cudaIpcGetMemHandle(&again, managed));
  SHOW(cudaIpcGetMemHandle(&again, pinned));
  SHOW(cudaIpcGetMemHandle(&again, pooled));
  SHOW(cudaIpcGetMemHandle(&again, &on_stack));
  SHOW(cudaIpcGetMemHandle(&again, nullptr));
  void* opened;
  SHOW(cudaIpcOpenMemHandle(&opened, handle, cudaIpcMemLazyEnablePeerAccess));
  SHOW(cudaIpcOpenMemHandle(&opened, cudaIpcMemHandle_t{}, cudaIpcMemLazyEnablePeerAccess));
  SHOW(cudaIpcCloseMemHandle(nullptr));
  SHOW(cudaIpcCloseMemHandle(&on_stack));

  cudaEvent_t event;
  cudaIpcEventHandle_t event_handle;
  SHOW(cudaEventCreateWithFlags(&event, cudaEventInterprocess));
  CHECK(cudaEventCreateWithFlags(&event, cudaEventDisableTiming));
  SHOW(cudaIpcGetEventHandle(&event_handle, event));
  CHECK(cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming));
  SHOW(cudaIpcGetEventHandle(&event_handle, event));
  SHOW(cudaIpcOpenEventHandle(&event, event_handle));
  SHOW(cudaIpcOpenEventHandle(&event, cudaIpcEventHandle_t{}));
}

void memory() {
  const auto owner = [](Channel guest) {
    int* data = upload(std::vector<int>(kBytes / 4, 7));
    cudaIpcMemHandle_t handle;
    CHECK(cudaIpcGetMemHandle(&handle, data));
    CHECK(cudaDeviceSynchronize());
    guest.send(handle);
    guest.receive();
    SHOW(word_at(data));
    SHOW(cudaFree(data));
    guest.pass();
  };
  const auto guest = [](Channel owner) {
    const auto handle = owner.receive<cudaIpcMemHandle_t>();
    void *data, *again;
    SHOW(cudaIpcOpenMemHandle(&again, handle, 2));
    SHOW(cudaIpcOpenMemHandle(&data, handle, cudaIpcMemLazyEnablePeerAccess));
    SHOW(cudaIpcOpenMemHandle(&again, handle, cudaIpcMemLazyEnablePeerAccess));
    SHOW(data == again);
    cudaPointerAttributes attributes;
    SHOW(cudaPointerGetAttributes(&attributes, data));
    SHOW(attributes.type);
    cudaIpcMemHandle_t onward;
    SHOW(cudaIpcGetMemHandle(&onward, data));
    add<<<1, 1>>>(static_cast<int*>(data), 5);
    SHOW(word_at(data));
    SHOW(cudaIpcCloseMemHandle(data));
    SHOW(word_at(data));
    SHOW(cudaIpcCloseMemHandle(data));
    SHOW(cudaIpcCloseMemHandle(data));
    owner.pass();
    SHOW(cudaIpcOpenMemHandle(&data, handle, cudaIpcMemLazyEnablePeerAccess));
    owner.send('.');
  };
  in_two_processes(owner, guest);
}

void events() {
  const auto owner = [](Channel guest) {
    cudaEvent_t event;
    cudaIpcEventHandle_t handle;
    CHECK(cudaEventCreateWithFlags(&event, cudaEventInterprocess | cudaEventDisableTiming));
    CHECK(cudaIpcGetEventHandle(&handle, event));
    guest.send(handle);
    guest.receive();
    static volatile bool is_released;
    const auto hold = [](void*) {
      while (!is_released) usleep(1000);
    };
    CHECK(cudaLaunchHostFunc(nullptr, hold, nullptr));
    CHECK(cudaEventRecord(event));
    guest.pass();
    is_released = true;
    guest.pass();
  };
  const auto guest = [](Channel owner) {
    cudaEvent_t event;
    SHOW(cudaIpcOpenEventHandle(&event, owner.receive<cudaIpcEventHandle_t>()));
    SHOW(cudaEventQuery(event));
    owner.pass();
    SHOW(cudaEventQuery(event));
    SHOW(cudaStreamWaitEvent(nullptr, event));
    SHOW(cudaStreamQuery(nullptr));
    owner.pass();
    SHOW(cudaEventSynchronize(event));
    SHOW(cudaStreamSynchronize(nullptr));
    float milliseconds;
    SHOW(cudaEventElapsedTime(&milliseconds, event, event));
    SHOW(cudaEventRecord(event));
    SHOW(cudaEventDestroy(event));
    owner.send('.');
  };
  in_two_processes(owner, guest);
}

void pools() {
  const auto owner = [](Channel guest) {
    cudaMemPool_t pool;
    int descriptor;
    cudaMemPoolProps properties{cudaMemAllocationTypePinned};
    properties.location = {cudaMemLocationTypeDevice, 0};
    CHECK(cudaMemPoolCreate(&pool, &properties));
    const auto kind = cudaMemHandleTypePosixFileDescriptor;
    SHOW(cudaMemPoolExportToShareableHandle(&descriptor, pool, kind, 0));
    void* data;
    cudaMemPoolPtrExportData exported;
    CHECK(cudaMallocAsync(&data, kBytes, pool, nullptr));
    SHOW(cudaMemPoolExportPointer(&exported, data));
    properties.handleTypes = kind;
    SHOW(cudaMemPoolCreate(&pool, &properties));
    SHOW(cudaMemPoolExportToShareableHandle(&descriptor, pool, kind, 1));
    SHOW(cudaMemPoolExportToShareableHandle(&descriptor, pool, kind, 0));
    CHECK(cudaMallocAsync(&data, kBytes, pool, nullptr));
    CHECK(cudaMemset(data, 1, kBytes));
    CHECK(cudaDeviceSynchronize());
    SHOW(cudaMemPoolExportPointer(&exported, data));
    guest.carry(descriptor);
    guest.send(exported);
    guest.receive();
    SHOW(word_at(data));
  };
  const auto guest = [](Channel owner) {
    void* descriptor = reinterpret_cast<void*>(intptr_t{owner.carry(-1)});
    auto exported = owner.receive<cudaMemPoolPtrExportData>();
    cudaMemPool_t pool;
    const auto kind = cudaMemHandleTypePosixFileDescriptor;
    SHOW(cudaMemPoolImportFromShareableHandle(&pool, descriptor, kind, 0));
    void* data;
    SHOW(cudaMallocAsync(&data, kBytes, pool, nullptr));
    SHOW(cudaMemPoolImportPointer(&data, pool, &exported));
    cudaMemAccessFlags flags;
    cudaMemLocation location{cudaMemLocationTypeDevice, 0};
    SHOW(cudaMemPoolGetAccess(&flags, pool, &location));
    SHOW(flags);
    const cudaMemAccessDesc access{location, cudaMemAccessFlagsProtReadWrite};
    SHOW(cudaMemPoolSetAccess(pool, &access, 1));
    add<<<1, 1>>>(static_cast<int*>(data), 1);
    SHOW(cudaFreeAsync(data, nullptr));
    SHOW(cudaDeviceSynchronize());
    SHOW(cudaMemPoolDestroy(pool));
    owner.send('.');
  };
  in_two_processes(owner, guest);
}

int* mapped(CUmemGenericAllocationHandle handle) {
  CUdeviceptr address;
  CHECK(cuMemAddressReserve(&address, kBytes, 0, 0, 0));
  CHECK(cuMemMap(address, kBytes, 0, handle, 0));
  const CUmemAccessDesc access{{CU_MEM_LOCATION_TYPE_DEVICE, 0},
                               CU_MEM_ACCESS_FLAGS_PROT_READWRITE};
  CHECK(cuMemSetAccess(address, kBytes, &access, 1));
  return reinterpret_cast<int*>(address);
}

void virtual_memory() {
  const auto owner = [](Channel guest) {
    CHECK(cudaFree(nullptr));
    const auto kind = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemAllocationProp properties{CU_MEM_ALLOCATION_TYPE_PINNED};
    properties.location = {CU_MEM_LOCATION_TYPE_DEVICE, 0};
    CUmemGenericAllocationHandle handle;
    int descriptor;
    CHECK(cuMemCreate(&handle, kBytes, &properties, 0));
    SHOW(cuMemExportToShareableHandle(&descriptor, handle, kind, 0));
    properties.requestedHandleTypes = kind;
    SHOW(cuMemCreate(&handle, kBytes, &properties, 0));
    SHOW(cuMemExportToShareableHandle(&descriptor, handle, kind, 1));
    SHOW(cuMemExportToShareableHandle(&descriptor, handle, kind, 0));
    int* data = mapped(handle);
    cudaIpcMemHandle_t older_kind;
    SHOW(cudaIpcGetMemHandle(&older_kind, data));
    CHECK(cudaMemset(data, 1, kBytes));
    CHECK(cudaDeviceSynchronize());
    guest.carry(descriptor);
    guest.receive();
    SHOW(word_at(data));
  };
  const auto guest = [](Channel owner) {
    void* descriptor = reinterpret_cast<void*>(intptr_t{owner.carry(-1)});
    CHECK(cudaFree(nullptr));
    const auto kind = CU_MEM_HANDLE_TYPE_POSIX_FILE_DESCRIPTOR;
    CUmemGenericAllocationHandle handle;
    SHOW(cuMemImportFromShareableHandle(&handle, reinterpret_cast<void*>(intptr_t{owner.socket}),
                                        kind));
    SHOW(cuMemImportFromShareableHandle(&handle, descriptor, kind));
    CUmemAllocationProp properties;
    SHOW(cuMemGetAllocationPropertiesFromHandle(&properties, handle));
    SHOW(properties.requestedHandleTypes);
    add<<<1, 1>>>(mapped(handle), 1);
    SHOW(cuMemRelease(handle));
    SHOW(cudaDeviceSynchronize());
    owner.send('.');
  };
  in_two_processes(owner, guest);
}

int main(int, char** argv) {
  return run_topic(
      argv, {TOPIC(handles), TOPIC(memory), TOPIC(events), TOPIC(pools), TOPIC(virtual_memory)});
}
