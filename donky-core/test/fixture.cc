#include "donky-core/test/fixture.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>
#include <map>
#include <mutex>
#include <thread>

namespace donky::test {
namespace {

template <typename T>
T* Require(T* created, const donky_error& error) {
  if (created != nullptr) return created;
  fprintf(stderr, "%s\n", error.message);
  abort();
}

size_t CountFiles(const char* folder) {
  return static_cast<size_t>(
      std::distance(std::filesystem::directory_iterator(folder), {}));
}

void Serve(void* domain, donky_context* /*context*/, uint32_t /*entry*/,
           donky_words* words) {
  static_cast<TestDomain*>(domain)->host(words);
}

bool HandleFault(void* options, donky_id domain, const donky_error* fault) {
  return static_cast<Options*>(options)->on_fault(domain, *fault);
}

}  // namespace

const std::string& OutDirectory() {
  constexpr bool kInSubfolder =
      __has_feature(address_sanitizer) || __has_feature(thread_sanitizer);
  static const std::filesystem::path own =
      std::filesystem::read_symlink("/proc/self/exe").parent_path();
  static const std::string directory = kInSubfolder ? own.parent_path() : own;
  return directory;
}

const donky_image* TestImage(const std::string& name) {
  static std::mutex mutex;
  static auto& images = *new std::map<std::string, const donky_image*>;
  const std::scoped_lock lock(mutex);
  const donky_image*& image = images[name];
  if (image == nullptr) {
    donky_error error{};
    const std::string path = OutDirectory() + "/" + name;
    image = Require(donky_image_open(path.c_str(), &error), error);
  }
  return image;
}

std::vector<std::string> Backends(const std::vector<std::string>& wanted) {
  const std::string tested = Require(
      getenv("DONKY_TEST_BACKENDS"),
      {.message = "set DONKY_TEST_BACKENDS, for example to pages,spaces"});
  std::vector<std::string> backends;
  std::ranges::copy_if(wanted, std::back_inserter(backends),
                       [&](const std::string& name) {
                         return tested.find(name) != std::string::npos;
                       });
  return backends;
}

size_t CountMappings() {
  std::ifstream maps("/proc/self/maps");
  return static_cast<size_t>(
      std::count(std::istreambuf_iterator<char>(maps), {}, '\n'));
}

size_t CountDescriptors() { return CountFiles("/proc/self/fd"); }
size_t CountThreads() { return CountFiles("/proc/self/task"); }

bool Eventually(const std::function<bool()>& condition) {
  for (const Nanos end = Now() + kHangGuard; !condition();) {
    if (Now() > end) return false;
    std::this_thread::sleep_for(std::chrono::milliseconds(1));
  }
  return true;
}

uint64_t Reply::value() const {
  EXPECT_EQ(error.code, DONKY_OK) << error.message;
  return words.word[0];
}

TestDomain::TestDomain(const std::string& isolation, Options options)
    : options_(std::move(options)), domain_(nullptr, donky_domain_destroy) {
  const donky_domain_options create{
      .isolation = isolation.c_str(),
      .helper_directory = OutDirectory().c_str(),
      .memory_limit = options_.memory_limit,
      .address_space = options_.address_space,
      .max_callers = options_.max_callers,
      .max_threads = options_.max_threads,
      .max_objects = options_.max_objects,
      .timeout_ns = static_cast<uint64_t>(options_.timeout),
      .host = {Serve, this},
      .fault_handler = {options_.on_fault ? HandleFault : nullptr, &options_},
      .filter = options_.filter,
      .code_key = options_.code_key,
      .idle_cpu_ns = options_.idle_cpu,
      .doorbells = options_.doorbells,
      .snapshot = options_.snapshot,
      .base_image = options_.base_image,
      .key_group = options_.key_group,
      .public_image = options_.public_image,
  };
  donky_error error{};
  domain_.reset(Require(
      donky_domain_create(TestImage(options_.image), &create, &error), error));
}

Reply TestDomain::Call(uint32_t entry, donky_words words, Nanos timeout) {
  return CallWith({.timeout_ns = static_cast<uint64_t>(timeout)}, entry, words);
}

Reply TestDomain::CallWith(const donky_call_options& options, uint32_t entry,
                           donky_words words) {
  Reply reply{.words = words};
  const HeldContext context(donky_context_acquire(get(), &reply.error),
                            donky_context_release);
  const bool returned =
      context != nullptr &&
      donky_call(context.get(), entry, &reply.words, &options, &reply.error);
  EXPECT_EQ(returned, reply.error.code == DONKY_OK);
  return reply;
}

HeldContext TestDomain::Hold() {
  donky_error error{};
  return {Require(donky_context_acquire(get(), &error), error),
          donky_context_release};
}

void ExpectFault(const Reply& reply, donky_access access, uint64_t address) {
  EXPECT_EQ(reply.error.code, DONKY_FAULT) << reply.error.message;
  EXPECT_EQ(reply.error.access, access);
  EXPECT_EQ(reply.error.address, address);
}

void ExpectEnd(const Reply& reply, donky_code code, const std::string& text) {
  EXPECT_EQ(reply.error.code, code) << reply.error.message;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, text, reply.error.message);
}

}  // namespace donky::test
