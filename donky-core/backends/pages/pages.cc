#include "donky-core/backends/pages/pages.h"

#include "donky-core/backends/in-process/host-thread.h"
#include "donky-core/backends/in-process/in-process.h"

namespace donky {
namespace {

class OneSeat final : public Seating::Seats {
 public:
  std::optional<int> Open(std::optional<int> /*preferred*/) override {
    if (std::exchange(taken_, true)) return std::nullopt;
    return kKeylessSeat;
  }

  void Close(int /*seat*/) override { taken_ = false; }

 private:
  bool taken_ = false;
};

}  // namespace

bool CheckPages(const char* /*helper_directory*/, donky_error* error) {
  return CheckInProcess(error);
}

std::unique_ptr<Backend> LaunchPages(const Launch& launch, donky_error* error) {
  static auto* const seating = new Seating(new OneSeat, MappingBudget());
  return LaunchInProcess(launch, seating, false, error);
}

}  // namespace donky
