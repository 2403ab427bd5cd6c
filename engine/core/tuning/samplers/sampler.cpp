#include "core/tuning/samplers/sampler.hpp"

#include <boost/random/sobol.hpp>

#include <flowrun/support/digest.hpp>

#include "core/tuning/samplers/bayesian.hpp"
#include "core/tuning/samplers/cma_es.hpp"
#include "core/tuning/samplers/memory.hpp"
#include "core/tuning/samplers/tpe.hpp"

namespace flowrun {
namespace {

/// Until so many trials have a result, points are quasi-random.
constexpr std::size_t starts = 10;

/// The Gaussian process allows for so many running trials at most, the newest.
constexpr std::size_t most_pending = 300;

// How `auto` picks.
constexpr std::size_t most_trials_all_by_gp = 500;
constexpr std::size_t first_trials_by_gp = 300;
constexpr std::size_t first_conditional_trials_by_gp = 60;
constexpr Index most_axes_for_gp = 30;

/// Sobol's sequence, with its digits flipped at random.
double quasi_random(std::size_t number, std::size_t axis, std::uint64_t seed) {
  boost::random::sobol sequence((axis % boost::random::default_sobol_table::max_dimension) + 1);
  std::uint64_t digits = 0;  // Boost leaves out the first point, which is all zeros.
  if (number > 0) {
    sequence.seed(number - 1);
    for (std::size_t i = 0; i < sequence.dimension(); ++i) digits = sequence();
  }
  digits ^= Hasher().field(seed).field(axis).finish().prefix();
  return std::ldexp(static_cast<double>(digits >> 11), -53);
}

class AnySampler final : public Sampler {
 public:
  AnySampler(StudySettings settings, std::vector<TrialState> borrowed)
      : settings_(std::move(settings)),
        memory_(std::move(borrowed), settings_.first.size(), settings_.goals.objectives.size()) {}

  void learn(std::size_t number, TrialState trial) override {
    if (!trial.is_open()) plans_.erase(number);
    memory_.learn(number, std::move(trial));
  }

  std::vector<Scalar> propose(std::size_t number, const std::string& name,
                              const Domain& domain) override {
    const TrialState& trial = memory_.trial(number);
    Random random(Hasher().field(trial.seed).field(name).finish().prefix());
    std::vector<Scalar> values;
    const bool is_modelled =
        settings_.sampler != SamplerKind::random && settings_.sampler != SamplerKind::sobol;
    if (is_modelled && memory_.results() >= starts) {
      const Point& planned = plan_for(number);
      if (auto value = planned.contains(name) ? domain.admit(planned.at(name)) : std::nullopt)
        values.push_back(*value);
      if (values.empty() || domain.size()) {
        Trials peers = memory_.ranked();
        for (const auto& [other, state] : memory_.open()) peers.push_back(state);
        std::ranges::move(propose_by_tpe(peers, trial, name, domain, random),
                          std::back_inserter(values));
      }
    } else if (settings_.sampler != SamplerKind::random) {
      values.push_back(domain.value_at(
          quasi_random(memory_.borrowed() + number, trial.suggestions.size(), seed())));
    }
    // These are for a trial that would repeat a point with all of the above.
    for (int i = 0; i < (domain.size() ? 8 : 1); ++i)
      values.push_back(domain.value_at(uniform(random)));
    return values;
  }

 private:
  std::uint64_t seed() const { return memory_.trial(0).seed; }

  SamplerKind kind_for(const Space& space) {
    if (settings_.sampler != SamplerKind::automatic) return settings_.sampler;
    Index others = 0;
    for (const TrialState* trial : memory_.ranked())
      others = std::max(others, trial->is_borrowed ? 0 : space.others_in(*trial));
    const bool is_long = settings_.trials > most_trials_all_by_gp;
    const std::size_t by_gp = others > 0 ? first_conditional_trials_by_gp : first_trials_by_gp;
    const bool suits_gp = space.size() <= most_axes_for_gp && others <= space.size();
    if (suits_gp && (memory_.ended().size() < by_gp || (!is_long && others == 0)))
      return SamplerKind::gp;
    const bool is_numeric = others == 0 && space.without_choices().size() == space.size();
    const bool suits_cmaes =
        is_numeric && space.size() > 1 && settings_.goals.objectives.size() == 1;
    return is_long && suits_cmaes ? SamplerKind::cmaes : SamplerKind::tpe;
  }

  /// The values that are chosen together, at a trial's first question. The TPE adds the others.
  const Point& plan_for(std::size_t number) {
    if (plans_.contains(number)) return plans_.at(number);
    Random random(memory_.trial(number).seed);
    const Space space = Space::shared_by(memory_.ranked());
    const SamplerKind kind = space.size() > 0 ? kind_for(space) : SamplerKind::tpe;
    Point plan;
    if (kind == SamplerKind::gp) plan = plan_by_gp(space, number, random);
    if (kind == SamplerKind::cmaes) plan = plan_by_cmaes(space, random);
    return plans_[number] = std::move(plan);
  }

  Point plan_by_gp(const Space& space, std::size_t number, Random& random) {
    const Observations seen(space, memory_.ranked(), settings_.goals);
    if (seen.positions.rows() < 3) return {};
    std::map<std::size_t, Point> others = plans_;
    for (const auto& [other, state] : memory_.open()) {
      for (const Suggestion& taken : state->suggestions) others[other][taken.name] = taken.value;
    }
    others.erase(number);
    Matrix pending(std::min(others.size(), most_pending), space.size());
    for (auto other = others.rbegin(); auto row : pending.rowwise())
      row = space.position_of(other++->second);
    return space.point_at(
        most_promising(space, seen, pending, std::ssize(settings_.goals.objectives), random));
  }

  Point plan_by_cmaes(const Space& space, Random& random) {
    if (!cmaes_) {
      // It always begins at the same trial, and so is where it was after a resume.
      const bool follows_gp =
          settings_.sampler == SamplerKind::automatic && space.size() <= most_axes_for_gp;
      evolved_ = std::min(memory_.ended().size(),
                          std::max(memory_.borrowed(), follows_gp ? first_trials_by_gp : starts));
      Space numeric = space.without_choices();
      if (numeric.size() == 0) return {};
      const auto earlier = memory_.ended().first(evolved_);
      cmaes_.emplace(std::move(numeric), best_first({earlier.begin(), earlier.end()}), seed());
    }
    for (; evolved_ < memory_.ended().size(); ++evolved_) cmaes_->learn(*memory_.ended()[evolved_]);
    return cmaes_->draw(random);
  }

  StudySettings settings_;
  Memory memory_;
  /// By the number of an open trial.
  std::map<std::size_t, Point> plans_;
  std::optional<CmaEs> cmaes_;
  /// How many of the ended trials the CMA-ES has had.
  std::size_t evolved_ = 0;
};

}  // namespace

std::unique_ptr<Sampler> make_sampler(const StudySettings& settings,
                                      std::vector<TrialState> borrowed) {
  return std::make_unique<AnySampler>(settings, std::move(borrowed));
}

}  // namespace flowrun
