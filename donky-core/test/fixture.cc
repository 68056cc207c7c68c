#include "donky-core/test/fixture.h"

#include <algorithm>
#include <cstdlib>
#include <filesystem>
#include <fstream>
#include <iterator>

namespace donky::test {
namespace {

template <typename T>
T* Require(T* created, const donky_error& error) {
  if (created != nullptr) return created;
  fprintf(stderr, "%s\n", error.message);
  abort();
}

donky_domain* Create(const std::string& isolation, size_t limit) {
  donky_error error{};
  static const donky_image* const image = Require(
      donky_image_open((OutDirectory() + "/donky-test-image").c_str(), &error),
      error);
  const donky_domain_options options{isolation.c_str(), OutDirectory().c_str(),
                                     limit};
  return Require(donky_domain_create(image, &options, &error), error);
}

}  // namespace

const std::string& OutDirectory() {
  static const std::string directory =
      std::filesystem::canonical("/proc/self/exe").parent_path();
  return directory;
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

uint64_t Reply::value() const {
  EXPECT_EQ(error.code, DONKY_OK) << error.message;
  return words.word[0];
}

TestDomain::TestDomain(const std::string& isolation, size_t limit)
    : domain_(Create(isolation, limit), donky_domain_destroy) {}

Reply TestDomain::Call(Entry entry, donky_words words, Nanos timeout) {
  Reply reply{.words = words};
  const donky_host serve{[](void* self, uint32_t /*entry*/, donky_words* in) {
                           static_cast<TestDomain*>(self)->host(in);
                         },
                         this};
  const bool returned =
      donky_call(get(), entry, &reply.words, static_cast<uint64_t>(timeout),
                 serve, &reply.error);
  EXPECT_EQ(returned, reply.error.code == DONKY_OK);
  return reply;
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
