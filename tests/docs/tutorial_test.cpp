#include "docs/walk.hpp"

namespace flowrun::testing {
namespace {

using Tutorial = Walk;

TEST_F(Tutorial, GoesAsThePageShows) {
  follow(Page::read("docs/tutorial.md"));

  // What it sets out to teach, whatever output the page leaves out.
  EXPECT_EQ(json({"show", "squares/3"})["status"], "failed");
  EXPECT_EQ(json({"show", "squares/4"})["status"], "succeeded");
  EXPECT_THAT(ran(), ElementsAre("square.3", "join", "largest"));
}

}  // namespace
}  // namespace flowrun::testing
