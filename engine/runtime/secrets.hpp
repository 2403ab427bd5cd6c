#pragma once

#include "runtime/run_spec.hpp"

namespace flowrun {

/// Overrides, as for `--with`, that make secrets of the credentials in a command: the values of
/// this process's own credentials, and values in `NAME=VALUE` or after an option such as `--token`.
/// A secret that is already `declared` needs no override.
std::vector<std::string> overrides_for_credentials(const std::vector<std::string>& words,
                                                   const Secrets& declared);

/// Whether the override, as `--with` takes it, gives a variable that looks like a credential.
bool sets_credential(const std::string& override);

/// The steps' secrets as this process has them, and the user's own credentials.
Secrets secrets_of(const Plan& plan);

/// Gives the run its secrets. A step's variable that is a credential, or that holds a secret,
/// becomes a secret, and leaves the plan and the overrides. A variable of the `earlier` plan stays:
/// it is in the keys of the stored tasks. Throws `UsageError`.
void gather_secrets(RunSpec& spec, const Plan& earlier);

/// Throws a `UsageError` if the run's plan, overrides or tags hold a secret, and has the store
/// throw one for a parameter that does.
void refuse_to_store_secrets(const RunSpec& spec, ArtifactStore& store);

}  // namespace flowrun
