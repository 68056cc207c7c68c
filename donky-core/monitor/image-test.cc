#include "donky-core/monitor/image.h"

#include <elf.h>
#include <gtest/gtest.h>
#include <sys/mman.h>

#include <random>

#include "donky-core/monitor/address-space.h"
#include "donky-core/monitor/arena.h"
#include "donky-core/monitor/layout.h"

namespace donky {
namespace {

struct File {
  Elf64_Ehdr elf{.e_ident = {ELFMAG0, ELFMAG1, ELFMAG2, ELFMAG3, ELFCLASS64},
                 .e_type = ET_DYN,
                 .e_machine = EM_X86_64,
                 .e_entry = 16,
                 .e_phoff = sizeof(Elf64_Ehdr),
                 .e_phentsize = sizeof(Elf64_Phdr),
                 .e_phnum = 2};
  Elf64_Phdr code{PT_LOAD, PF_R | PF_X, 0, 0, 0, 100, 100};
  Elf64_Phdr data{PT_LOAD, PF_R | PF_W, 100, 0x2064, 0, 20, 0x3000};
};

std::string Open(const File& file, Image* image) {
  const UniqueFd fd(memfd_create("image", 0));
  EXPECT_EQ(write(fd.get(), &file, sizeof file), ssize_t{sizeof file});
  const std::string path = "/proc/self/fd/" + std::to_string(fd.get());
  donky_error error{};
  return OpenImage(path.c_str(), image, &error) ? "" : error.message;
}

void ExpectRefusal(void (*spoil)(File&), const char* reason) {
  File file;
  spoil(file);
  Image image;
  EXPECT_PRED_FORMAT2(testing::IsSubstring, reason, Open(file, &image));
}

TEST(Image, NamesWhatIsWrong) {
  Image image;
  EXPECT_EQ(Open({}, &image), "");
  ExpectRefusal([](File& f) { f.elf.e_ident[0] = 0; }, "not an ELF file");
  ExpectRefusal([](File& f) { f.elf.e_machine = EM_ARM; }, "another processor");
  ExpectRefusal([](File& f) { f.elf.e_type = ET_EXEC; }, "position-indep");
  ExpectRefusal([](File& f) { f.data.p_type = PT_INTERP; }, "dynamically");
  ExpectRefusal([](File& f) { f.data.p_filesz = 0x1000; }, "truncated");
  ExpectRefusal([](File& f) { f.data.p_memsz = ~0UL; }, "larger than");
  ExpectRefusal([](File& f) { f.data.p_vaddr = 100; }, "misplaced");
  ExpectRefusal([](File& f) { f.elf.e_entry = 0x2064; }, "no entry point");
}

TEST(Image, ThatIsAcceptedIsLaidOutInsideItsArena) {
  constexpr Range kArena{kMinArenaSize, 2 * kMinArenaSize};
  int accepted = 0;
  for (unsigned seed = 0; seed < 3000; ++seed) {
    SCOPED_TRACE(seed);
    std::mt19937 random(seed);
    File file;
    for (int i = 0; i < 2; ++i) {
      reinterpret_cast<uint8_t*>(&file)[random() % sizeof file] =
          static_cast<uint8_t>(random());
    }
    Image image;
    if (!Open(file, &image).empty()) continue;
    accepted++;
    const Layout layout =
        ComputeLayout(kArena, image, PageDown(random() % kMaxSlide));
    AddressSpace space(kArena, 100, {});
    for (const auto& [range, prot] : layout.parts) {
      ASSERT_TRUE(space.IsReplaceable(range));
      ASSERT_EQ(space.Place(range, {AddressSpace::Use::kPinned, prot}),
                AddressSpace::Verdict::kDone);
    }
    ASSERT_TRUE(space.IsReplaceable(
        {layout.first_context, layout.first_context + ContextLayout::kSize}));
    for (const FileMapping& mapping : layout.image) {
      ASSERT_GE(mapping.range.begin, kArena.begin);
      ASSERT_LT(mapping.range.end, layout.stack.begin);
    }
    ASSERT_TRUE(space.At(layout.entry).prot & PROT_EXEC);
    ASSERT_EQ(space.At(layout.stack.begin - 1).prot, PROT_NONE);
  }
  EXPECT_GT(accepted, 300);
}

}  // namespace
}  // namespace donky
