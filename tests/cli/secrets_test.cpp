#include "common/cli.hpp"

namespace flowrun::testing {
namespace {

class SecretValues : public Cli {
 public:
  static constexpr const char* secret = "hunter2-very-secret";

  std::string files_with_it() const {
    return run_and_capture({.arguments = {"grep", "-rls", "hunter2", path("store")}}).output;
  }
};

TEST_F(SecretValues, AnArgumentIsStoredAsAPlaceholderAndResumeNeedsTheValueAgain) {
  environment["T"] = secret;
  write("run.sh", std::string("test -e go && echo $1 >seen # ") + secret);
  expect(1, {"exec", "--secret", "T", "--", "sh", "run.sh", secret});
  EXPECT_EQ(get("exec/1/parameters/command")[2], "{secret:T}");
  environment["T"] = std::nullopt;
  refused({"resume"}, "the secret T");
  environment["T"] = "a-newer-one";
  write("go");
  ok({"resume"});
  EXPECT_EQ(read("seen"), "a-newer-one\n");
  EXPECT_THAT(ok({"get", "exec/1/code/run.sh"}).out, Not(HasSubstr("hunter2")));
}

TEST_F(SecretValues, ACredentialOfTheUsersInAnArgumentNeedsNoDeclaring) {
  environment["WANDB_API_KEY"] = secret;
  EXPECT_EQ(ok({"exec", "--", "echo", std::string("--key=") + secret}).out, "--key=***\n");
  EXPECT_EQ(files_with_it(), "");
}

TEST_F(SecretValues, AnInheritedCredentialIsHiddenUnlessItCouldBeAWord) {
  environment["HF_TOKEN"] = secret;
  environment["PGPASSWORD"] = "postgres";
  EXPECT_EQ(ok({"exec", "-o", "log", "--", "sh", "-c", "echo $HF_TOKEN $PGPASSWORD | tee log"}).out,
            std::string(secret) + " postgres\n");  // What goes down a pipe must stay whole.
  EXPECT_EQ(ok({"logs"}).out, "*** postgres\n");
  ok({"exec", "--detach", "--", "printenv", "HF_TOKEN"});
  EXPECT_EQ(ok({"logs", "-f"}).out, "***\n");
  EXPECT_EQ(files_with_it(), "");
}

TEST_F(SecretValues, ACredentialThatIsSpeltOutInTheCommandIsOne) {
  EXPECT_EQ(ok({"exec", "--", "env", "HF_TOKEN=hunter2x0123456789", "echo", "--api-key",
                "hunter2x9876543210", "--name", "experiment-2024-01-01"})
                .out,
            "--api-key *** --name experiment-2024-01-01\n");
  EXPECT_EQ(files_with_it(), "");
  refused({"resume"}, "export ARGUMENT_API_KEY=");
}

TEST_F(SecretValues, AVariableIsOneByItsNameOrItsValue) {
  for (const std::string name : {"HF_TOKEN", "PGPASSWORD", "AWS_SECRET_ACCESS_KEY", "db_pass"})
    EXPECT_EQ(ok({"exec", "--var", name + "=" + secret, "--", "printenv", name}).out, "***\n");
  ok({"exec", "--var", "DB=pg://me:hunter2@host/db", "--", "printenv", "DB"});
  ok(act({"printenv API_KEY"}, {"--with", "env.API_KEY=hunter2"}));
  ok({"resume", "--with", "env.API_KEY=hunter2-again"});
  EXPECT_EQ(files_with_it(), "");
  for (const std::string setting :
       {"MAX_TOKENS=512", "PAD_TOKEN=<pad>", "USE_TOKEN=1", "SORT_KEY=name",
        "SPLIT_KEY=imagenet_2012_train", "FILE_PAT=train"})
    EXPECT_THAT(ok({"exec", "--var", setting, "--", "env"}).out, HasSubstr(setting));
}

TEST_F(SecretValues, AParameterOrATagThatHoldsOneIsRefused) {
  environment["PASSWORD"] = secret;
  refused(act({std::string("echo ") + secret}, {"--with", "secret=PASSWORD"}),
          "holds the secret PASSWORD");
  refused(act({"true"}, {"--with", "secret=PASSWORD", "--tag", secret}),
          "holds the secret PASSWORD");
  EXPECT_EQ(files_with_it(), "");
}

TEST_F(SecretValues, AResultOrATextFileIsStoredWithoutOne) {
  environment["PASSWORD"] = secret;
  EXPECT_THAT(ok(act({"return the password"}, {"--with", "secret=PASSWORD"})).err,
              HasSubstr("holds the secret PASSWORD"));
  EXPECT_EQ(get("actions/1/act.0/result"), "it is *******************");
  ok({"exec", "--secret", "PASSWORD", "-o", "args.json", "--", "sh", "-c",
      "echo $PASSWORD >args.json"});
  EXPECT_THAT(read("args.json"), HasSubstr(secret));
  EXPECT_EQ(files_with_it(), "");
}

}  // namespace
}  // namespace flowrun::testing
