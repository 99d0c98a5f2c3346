#include "base/shapes/mesh.h"

#include <gmock/gmock.h>
#include <gtest/gtest.h>

namespace ingot {
namespace {

using ::testing::ElementsAre;
using ::testing::HasSubstr;
using SubAxes = std::vector<SubAxisId>;

TEST(Mesh, GroupsRanksInRowMajorOrder) {
  const Mesh mesh = *Mesh::Parse("data=2,model=6");
  EXPECT_EQ(mesh.ranks(), 12);
  EXPECT_THAT(mesh.Group(7, *mesh.SubAxesNamed("data")), ElementsAre(1, 7));
  EXPECT_THAT(mesh.Group(7, *mesh.SubAxesNamed("model")), ElementsAre(6, 7, 8, 9, 10, 11));
  EXPECT_THAT(mesh.Group(7, *mesh.SubAxesNamed("model.0+data")), ElementsAre(1, 7, 4, 10));
}

TEST(Mesh, NamesSubAxesAsItReadsThem) {
  const Mesh mesh = *Mesh::Parse("data=2,model=4");
  for (const char* name : {"data", "model", "model.1", "model+data", "model.1+model.0"}) {
    EXPECT_EQ(mesh.NameOf(*mesh.SubAxesNamed(name)), name);
  }
  EXPECT_THAT(mesh.SubAxesNamed("model.2").status().message(), HasSubstr("no axis 'model.2'"));
  EXPECT_THAT(mesh.SubAxesNamed("pipe").status().message(), HasSubstr("no axis 'pipe'"));
}

TEST(Mesh, RefusesWhatIsNoMesh) {
  for (const char* text : {"", "4", "a=0", "a=2,a=2", "a b=2", "a=65536,b=2", "a=2,"}) {
    EXPECT_EQ(Mesh::Parse(text).status().code(), StatusCode::kBadInput) << text;
  }
}

TEST(BlockOf, CoversAllRowsInOrderAndNearlyEvenly) {
  const Mesh mesh = *Mesh::Parse("a=12");
  const SubAxes sub_axes = {2, 0, 1};
  for (int64_t rows = 0; rows < 30; ++rows) {
    int64_t end = 0;
    for (const int64_t rank : mesh.Group(0, sub_axes)) {
      const Block block = BlockOf(rows, mesh, sub_axes, rank);
      EXPECT_EQ(block.begin, end);
      EXPECT_THAT(block.size - rows / 12, ::testing::AnyOf(0, 1));
      end += block.size;
    }
    EXPECT_EQ(end, rows);
  }
}

}  // namespace
}  // namespace ingot
