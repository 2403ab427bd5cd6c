#pragma once

#include "run/job.hpp"

namespace flowrun::cli {

/// Whether a variable is plainly a password, a token or a key, such as `HF_TOKEN`.
bool is_credential(std::string_view name, std::string_view value);

/// The names of this process's variables that are credentials, and whose values the words hold.
std::vector<std::string> credentials_in(const std::vector<std::string>& words);

/// Finds the values of the steps' secrets. A step's variable that is a credential, or that holds a
/// secret, becomes a secret, and leaves the plan and the overrides. One that the `earlier` plan has
/// stays, since it is in the keys of the stored tasks. Throws `UsageError`.
void gather_secrets(Job& job, const Plan& earlier);

/// Throws a `UsageError` if the job's plan, overrides or tags hold a secret, and has the store
/// throw one for a parameter that does.
void refuse_to_store_secrets(const Job& job, ArtifactStore& store);

}  // namespace flowrun::cli
