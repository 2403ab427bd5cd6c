#include "core/tuning/samplers/sampler.hpp"

#include <deque>
#include <ranges>
#include <set>

#include <boost/random/sobol.hpp>

#include <flowrun/support/digest.hpp>

#include "core/tuning/samplers/bayesian.hpp"
#include "core/tuning/samplers/cma_es.hpp"
#include "core/tuning/samplers/tpe.hpp"

namespace flowrun {
namespace {

/// Models are fitted to the latest trials and the best, so that a long study does not slow down.
constexpr std::size_t remembered_latest = 300;
constexpr std::size_t remembered_best = 25;

/// Until so many trials have a result, points are quasi-random.
constexpr std::size_t starts = 10;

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
  AnySampler(const StudySettings& settings, std::vector<TrialState> borrowed)
      : settings_(settings), borrowed_(borrowed.size()) {
    for (TrialState& trial : borrowed) note_ended(trials_.emplace_back(std::move(trial)));
  }

  void learn(std::size_t number, TrialState trial) override {
    if (borrowed_ + number == trials_.size()) trials_.emplace_back();
    TrialState& known = trials_[borrowed_ + number];
    const bool has_ended = known.is_open() && !trial.is_open();
    known = std::move(trial);
    if (known.is_open() && !known.suggestions.empty()) open_.insert(number);
    if (!has_ended) return;
    open_.erase(number);
    plans_.erase(number);
    if (number == settings_.first.size() && known.status == Status::succeeded)
      align_borrowed(known);
    note_ended(known);
  }

  std::vector<Scalar> propose(std::size_t number, const std::string& name,
                              const Domain& domain) override {
    const TrialState& trial = trials_.at(borrowed_ + number);
    Random random(Hasher().field(trial.seed).field(name).finish().prefix());
    std::vector<Scalar> values;
    const bool is_modelled =
        settings_.sampler != SamplerKind::random && settings_.sampler != SamplerKind::sobol;
    if (is_modelled && results_ >= starts) {
      const Point& planned = plan_for(number);
      if (auto value = planned.contains(name) ? domain.admit(planned.at(name)) : std::nullopt)
        values.push_back(*value);
      if (values.empty() || domain.size()) {
        Trials peers = ranked();
        for (const std::size_t other : open_) peers.push_back(&trials_[borrowed_ + other]);
        std::ranges::move(propose_by_tpe(peers, trial, name, domain, random),
                          std::back_inserter(values));
      }
    } else if (settings_.sampler != SamplerKind::random) {
      values.push_back(
          domain.value_at(quasi_random(borrowed_ + number, trial.suggestions.size(), seed())));
    }
    // These are for a trial that would repeat a point with all of the above.
    for (int i = 0; i < (domain.size() ? 8 : 1); ++i)
      values.push_back(domain.value_at(uniform(random)));
    return values;
  }

 private:
  std::uint64_t seed() const { return trials_.at(borrowed_).seed; }

  void note_ended(const TrialState& trial) {
    ended_.push_back(&trial);
    ranked_.clear();
    if (!trial.has_result()) return;
    ++results_;
    best_.push_back(&trial);
    best_ = best_first(std::move(best_));
    best_.resize(std::min(best_.size(), remembered_best * settings_.goals.objectives.size()));
  }

  /// The best borrowed point has been tried again. Its scores may differ from before, with other
  /// data or code, and all borrowed ones are moved by as much.
  void align_borrowed(const TrialState& again) {
    const auto borrowed = trials_ | std::views::take(borrowed_);
    const auto before = std::ranges::find_if(
        borrowed, [point = point_of(again.suggestions)](const TrialState& trial) {
          return trial.is_feasible() && point_of(trial.suggestions) == point;
        });
    if (before == borrowed.end()) return;
    for (std::size_t i = 0; i < again.verdict.losses.size(); ++i) {
      const double shift = again.verdict.losses[i] - before->verdict.losses[i];
      if (!std::isfinite(shift)) continue;
      for (TrialState& trial : borrowed) {
        if (trial.status == Status::succeeded) trial.verdict.losses[i] += shift;
        for (Losses& losses : std::views::values(trial.reports)) losses[i] += shift;
      }
    }
  }

  /// The trials that are remembered, best first.
  const Trials& ranked() {
    if (!ranked_.empty()) return ranked_;
    Trials trials = best_;
    const auto latest = std::span(ended_).last(std::min(ended_.size(), remembered_latest));
    trials.insert(trials.end(), latest.begin(), latest.end());
    std::ranges::sort(trials, {}, [](const TrialState* trial) {
      return std::tuple(trial->seed, trial->is_borrowed, trial);
    });
    trials.erase(std::ranges::unique(trials).begin(), trials.end());
    return ranked_ = best_first(std::move(trials));
  }

  SamplerKind kind_for(const Space& space) {
    if (settings_.sampler != SamplerKind::automatic) return settings_.sampler;
    Index others = 0;
    for (const TrialState* trial : ranked())
      others = std::max(others, trial->is_borrowed ? 0 : space.others_in(*trial));
    const bool is_long = settings_.trials > most_trials_all_by_gp;
    const std::size_t by_gp = others > 0 ? first_conditional_trials_by_gp : first_trials_by_gp;
    const bool suits_gp = space.size() <= most_axes_for_gp && others <= space.size();
    if (suits_gp && (ended_.size() < by_gp || (!is_long && others == 0))) return SamplerKind::gp;
    const bool is_numeric = others == 0 && space.without_choices().size() == space.size();
    const bool suits_cmaes =
        is_numeric && space.size() > 1 && settings_.goals.objectives.size() == 1;
    return is_long && suits_cmaes ? SamplerKind::cmaes : SamplerKind::tpe;
  }

  /// The values that are chosen together, at a trial's first question. The TPE adds the others.
  const Point& plan_for(std::size_t number) {
    if (plans_.contains(number)) return plans_.at(number);
    Random random(trials_[borrowed_ + number].seed);
    const Space space = Space::shared_by(ranked());
    const SamplerKind kind = space.size() > 0 ? kind_for(space) : SamplerKind::tpe;
    Point plan;
    if (kind == SamplerKind::gp) plan = plan_by_gp(space, number, random);
    if (kind == SamplerKind::cmaes) plan = plan_by_cmaes(space, random);
    return plans_[number] = std::move(plan);
  }

  Point plan_by_gp(const Space& space, std::size_t number, Random& random) {
    const Observations seen(space, ranked(), settings_.goals);
    if (seen.positions.rows() < 3) return {};
    std::map<std::size_t, Point> others = plans_;
    for (const std::size_t other : open_) {
      for (const Suggestion& taken : trials_[borrowed_ + other].suggestions)
        others[other][taken.name] = taken.value;
    }
    others.erase(number);
    Matrix pending(std::min(others.size(), remembered_latest), space.size());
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
      evolved_ =
          std::min(ended_.size(), std::max(borrowed_, follows_gp ? first_trials_by_gp : starts));
      Space numeric = space.without_choices();
      if (numeric.size() == 0) return {};
      const auto earlier = std::span(ended_).first(evolved_);
      cmaes_.emplace(std::move(numeric), best_first({earlier.begin(), earlier.end()}), seed());
    }
    for (; evolved_ < ended_.size(); ++evolved_) cmaes_->learn(*ended_[evolved_]);
    return cmaes_->draw(random);
  }

  StudySettings settings_;
  /// The borrowed trials, and then the study's own by number.
  std::deque<TrialState> trials_;
  std::size_t borrowed_;
  /// The open trials that have values, by number.
  std::set<std::size_t> open_;
  std::map<std::size_t, Point> plans_;
  Trials ended_;
  std::size_t results_ = 0;
  Trials best_;
  /// Empty once it is out of date.
  Trials ranked_;
  std::optional<CmaEs> cmaes_;
  /// How many of `ended_` the CMA-ES has had.
  std::size_t evolved_ = 0;
};

}  // namespace

std::unique_ptr<Sampler> make_sampler(const StudySettings& settings,
                                      std::vector<TrialState> borrowed) {
  return std::make_unique<AnySampler>(settings, std::move(borrowed));
}

}  // namespace flowrun
