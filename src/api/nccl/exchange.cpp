// Carries out a rank's requests: it sends, waits for its partners' parcels, and receives.

#include <fmt/format.h>

#include <algorithm>
#include <cstring>

#include "api/nccl/group.h"
#include "device/links.h"
#include "support/among.h"

namespace warpglass::api::nccl {
namespace {

using enum Function;

/// Elements are worked on in runs that stay in the host's cache.
constexpr uint64_t kRunBytes = 128 << 10;

/// One run of a request.
struct Step {
  Request request;
  uint64_t number = 0;  ///< In its channel.
  uint64_t own_key = 0;
  uint64_t partners_key = 0;
  Parcel* own = nullptr;
  std::map<int, Parcel*> partners;  ///< By rank; null until it is found.

  Communicator& communicator() const { return *request.communicator; }
  const Signature& signature() const { return request.signature; }
  const SharedFile& file() const { return communicator().board->file(); }

  std::string describe() const {
    return fmt::format("{} ({}; call {} of its {})", signature().name(), signature().shape(),
                       number + 1, signature().is_collective() ? "collectives" : "kind");
  }
};

Step next_step(const Request& request) {
  Communicator& communicator = *request.communicator;
  const Signature& signature = request.signature;
  Step step{request};
  if (signature.is_collective()) {
    step.number = communicator.calls_made[{Channel::Collectives, 0}]++;
    step.own_key = step.partners_key = key_of(Channel::Collectives, 0, step.number);
    for (int rank = 0; rank < communicator.ranks; ++rank) step.partners[rank] = nullptr;
    return step;
  }
  const bool sends = signature.function == Send;
  const Channel own = sends ? Channel::SendsTo : Channel::ReceivesFrom;
  const Channel other = sends ? Channel::ReceivesFrom : Channel::SendsTo;
  step.number = communicator.calls_made[{own, signature.root}]++;
  step.own_key = key_of(own, signature.root, step.number);
  step.partners_key = key_of(other, communicator.rank, step.number);
  step.partners[signature.root] = nullptr;
  return step;
}

void send(Step& step) {
  const auto& [communicator, stream, signature, source, destination, factor] = step.request;
  const uint64_t bytes = source.extent.width;
  Parcel& parcel = communicator->board->take_parcel(communicator->rank, bytes,
                                                    static_cast<int>(step.partners.size()));
  parcel.signature = signature;
  if (factor) {
    Scalar value = factor->value;
    if (factor->on_device)
      std::memcpy(value.data(), factor->on_device->host, bytes_of(signature.type));
    std::vector<std::byte> run;
    for (uint64_t done = 0; done < bytes; done += kRunBytes) {
      run.assign(source.region.host + done, source.region.host + std::min(bytes, done + kRunBytes));
      scale(signature.type, run, value);
      step.file().write(parcel.offset + done, run.data(), run.size());
    }
  } else {
    step.file().write(parcel.offset, source.region.host, bytes);
  }
  step.own = &parcel;
}

/// In the order of the ranks, so that all get the same bits, in every run.
void reduce(const Step& step, uint64_t offset, std::span<std::byte> results) {
  const Signature& signature = step.signature();
  std::vector<std::byte> others(std::min<uint64_t>(results.size(), kRunBytes));
  for (uint64_t done = 0; done < results.size(); done += kRunBytes) {
    const auto run = results.subspan(done, std::min(kRunBytes, results.size() - done));
    for (const auto& [rank, parcel] : step.partners) {
      step.file().read(parcel->offset + offset + done, rank == 0 ? run.data() : others.data(),
                       run.size());
      if (rank > 0) combine(signature.type, signature.reduction, run, others.data());
    }
    if (signature.reduction == Reduction::Average && is_integer(signature.type))
      divide(signature.type, run, step.partners.size());
  }
}

void receive(const Step& step) {
  const Signature& signature = step.signature();
  const uint64_t block = signature.block_bytes();
  const bool takes_own_block = is_among(signature.function, ReduceScatter, Scatter, AllToAll);
  const uint64_t offset = takes_own_block ? block * step.communicator().rank : 0;
  std::byte* const results = step.request.destination.region.host;
  if (step.request.destination.extent.width == 0) return;
  if (signature.reduces()) return reduce(step, offset, {results, block});
  if (is_among(signature.function, Broadcast, Scatter, Receive))
    return step.file().read(step.partners.at(signature.root)->offset + offset, results, block);
  for (const auto& [rank, parcel] : step.partners)
    step.file().read(parcel->offset + offset, results + block * rank, block);
}

void add_load(device::LinkLoad& load, const Request& request) {
  const unsigned others = request.communicator->ranks - 1;
  const Signature& signature = request.signature;
  const Bytes block(others > 0 ? signature.block_bytes() : 0);
  const bool is_to_itself = signature.root == request.communicator->rank;
  switch (signature.function) {
    case AllReduce: return load.all_reduce(block, others + 1);
    case Send: return load.send(is_to_itself ? Bytes() : block);
    case Receive: return load.receive(is_to_itself ? Bytes() : block);
    case Gather: return load.receive(block * others);
    case Scatter: return load.send(block * others);
    default: break;
  }
  const Bytes each_way = is_among(signature.function, Reduce, Broadcast) ? block : block * others;
  const unsigned steps = signature.function == AllToAll ? 1 : others;
  load.send(each_way, steps);
  load.receive(each_way, steps);
}

/// What the three tasks of an exchange share.
class Meeting {
 public:
  explicit Meeting(const std::vector<Request>& requests) {
    for (const Request& request : requests) {
      steps_.push_back(next_step(request));
      if (request.communicator->is_aborted)
        failure_ =
            steps_.back().describe() + " was to run after its communicator had been destroyed";
    }
  }

  void send_all() {
    for (Step& step : steps_) send(step);
  }

  device::TaskRef poll(const device::TaskRef& sent) {
    if (std::ranges::any_of(steps_, is_called_off)) return give_up(sent, failure_);
    if (!vigil_) post(sent);
    const bool looks_for_trouble = vigil_->is_due();
    bool is_complete = true;
    for (Step& step : steps_) {
      const std::vector<int> awaited = find_parcels(step);
      std::string failure = mismatch_in(step);
      if (failure.empty() && !awaited.empty() && looks_for_trouble) {
        failure = vigil_->objection(step.communicator(), awaited, step.describe());
        // A rank may have posted just before it left.
        if (find_parcels(step) != awaited) failure.clear();
      }
      if (!failure.empty()) return give_up(sent, failure);
      is_complete = is_complete && awaited.empty();
    }
    return is_complete ? last_arrival(sent) : nullptr;
  }

  void receive_all() {
    if (!failure_.empty()) throw exec::Fault(exec::FaultKind::Deadlock, failure_);
    if (is_given_up_) return;
    for (const Step& step : steps_) {
      receive(step);
      for (const auto& [rank, parcel] : step.partners) Board::finish_reading(*parcel);
    }
  }

 private:
  static bool is_called_off(const Step& step) {
    return step.own == nullptr || step.communicator().is_aborted ||
           device_at(step.communicator().device).fault();
  }

  static std::vector<int> find_parcels(Step& step) {
    std::vector<int> awaited;
    for (auto& [rank, parcel] : step.partners) {
      if (parcel == nullptr) parcel = step.communicator().board->find(rank, step.partners_key);
      if (parcel == nullptr) awaited.push_back(rank);
    }
    return awaited;
  }

  static std::string mismatch_in(const Step& step) {
    for (const auto& [rank, parcel] : step.partners) {
      if (parcel == nullptr || step.signature().matches(parcel->signature)) continue;
      return fmt::format("rank {} of {} waited in {} for rank {}, which called {} ({}) instead",
                         step.communicator().rank, step.communicator().ranks, step.describe(), rank,
                         parcel->signature.name(), parcel->signature.shape());
    }
    return {};
  }

  void post(const device::TaskRef& sent) {
    vigil_.emplace();
    for (const Step& step : steps_) {
      if (sent->order) step.communicator().board->senders[step.own] = sent;
      step.own->ready = sent->end;
      step.own->key = step.own_key;
    }
  }

  device::TaskRef give_up(const device::TaskRef& sent, std::string failure) {
    is_given_up_ = true;
    failure_ = std::move(failure);
    if (!failure_.empty()) set_last_message(failure_);
    for (const Step& step : steps_) {
      step.communicator().status = RemoteError;
      Seat::State present = Seat::State::Present;
      step.communicator().seat().state.compare_exchange_strong(present, Seat::State::Failed);
    }
    return sent;
  }

  /// Stands for all that the partners had done when they came to the call.
  device::TaskRef last_arrival(const device::TaskRef& sent) const {
    device::TaskRef arrival = device::ended_at(sent->end);
    if (sent->order) arrival->order = std::make_unique<check::WorkOrder>();
    for (const Step& step : steps_) {
      const auto& senders = step.communicator().board->senders;
      for (const auto& [rank, parcel] : step.partners) {
        arrival->end = std::max(arrival->end, parcel->ready);
        if (arrival->order && senders.contains(parcel))
          arrival->order->after.add(senders.at(parcel)->order->after);
      }
    }
    return arrival;
  }

  std::vector<Step> steps_;
  std::optional<Vigil> vigil_;  ///< From when the parcels are posted.
  bool is_given_up_ = false;
  std::string failure_;
};

}  // namespace

void submit_exchange(device::Stream& queue, const std::vector<Request>& requests) {
  const auto meeting = std::make_shared<Meeting>(requests);
  const Request& first = requests.front();
  const bool is_alone = requests.size() == 1;
  const auto is_like_first = [&](const Request& request) {
    return request.signature.function == first.signature.function;
  };
  const char* name =
      std::ranges::all_of(requests, is_like_first) ? first.signature.name() : "ncclGroupEnd";
  device::Exchange exchange{
      .send = {.name = name,
               .perform = [meeting] { meeting->send_all(); },
               .link_time = Nanoseconds(0)},
      .meet = [meeting](const device::TaskRef& sent) { return meeting->poll(sent); },
      .receive = {.name = name, .perform = [meeting] { meeting->receive_all(); }}};

  device::LinkLoad load(the_system().timed_gpu());
  for (const Request& request : requests) {
    add_load(load, request);
    if (request.source.extent.width > 0) {
      exchange.send.reads.push_back(request.source);
      exchange.send.reads.back().is_partly_read = !request.signature.reduces();
    }
    if (request.factor && request.factor->on_device)
      exchange.send.reads.push_back({*request.factor->on_device, {bytes_of(request.factor->type)}});
    if (request.destination.extent.width > 0)
      exchange.receive.writes.push_back(request.destination);
  }
  exchange.receive.link_time = std::max(load.time(), Nanoseconds(1));
  exchange.receive.shape = fmt::format(
      "{}, {} ranks", is_alone ? first.signature.shape() : fmt::format("{} calls", requests.size()),
      first.communicator->ranks);
  const device::TaskRef task =
      device_at(first.communicator->device).exchange(queue, std::move(exchange));
  for (const Request& request : requests) request.communicator->last = task;
}

}  // namespace warpglass::api::nccl
