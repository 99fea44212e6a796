//===- Solver.cpp - The constants that best explain some times ------------===//
// SPDX-License-Identifier: Apache-2.0

// Levenberg-Marquardt on the logarithm of the time, with a loss that is all but
// the absolute error, so that a kernel's odd shapes do not bend the rest.

#include "Solver.h"

#include "Rlx/Calibration/Calibration.h"
#include "Rlx/Support/PortableMath.h"

// Otherwise the order of sums depends on the size of this machine's caches.
#define EIGEN_NO_CPUID
#include <Eigen/Cholesky>

using namespace rlx;
using Eigen::Index;
using Eigen::MatrixXd;
using Eigen::VectorXd;

/// In doublings, the error at which the loss turns from square to linear.
static constexpr double knee = 0.07;
/// Pulls a factor towards 1 where the samples say little of it.
static constexpr double factorRidge = 0.2;
static constexpr double scaleRidge = factorRidge / 50;
/// How much slower than a larger problem one may be before it is an anomaly.
/// Switches between tiles explain less than this.
static constexpr double mostInversion = 1.25;

namespace {
class Solver {
public:
  explicit Solver(ArrayRef<const Sample *> samples);

  void descend(int steps);
  /// Drops the factors whose loss the others can best make up for ("optimal
  /// brain surgeon"), and moves those others accordingly.
  void prune(size_t count);
  /// The loss ignores lone spikes, but would learn a size at which a whole
  /// table is slow. Lowers such times, and returns whether there were any.
  bool capAnomalies();
  size_t countFree() const { return free.size(); }
  std::vector<double> takeConstants() { return std::move(constants); }

private:
  struct Unknown {
    size_t constant, term;
    bool isScale;

    double getRidge() const { return isScale ? scaleRidge : factorRidge; }
  };

  double getLoss(ArrayRef<double> trial) const;
  /// Sets the gradient and the Gauss-Newton Hessian.
  void linearize();
  std::vector<double> moveBy(const VectorXd &step) const;

  ArrayRef<const Sample *> samples;
  /// The time to aim at for each.
  std::vector<double> targets;
  std::vector<double> constants;
  std::vector<Unknown> free;
  VectorXd gradient;
  MatrixXd hessian;
};
} // namespace

Solver::Solver(ArrayRef<const Sample *> samples) : samples(samples) {
  for (const Sample *sample : samples)
    targets.push_back(sample->us);
  const Formula &first = samples.front()->formula;
  constants.resize(first.features.size());
  size_t begin = 0;
  for (auto [term, span] : llvm::enumerate(first.terms)) {
    // A feature that never varies would only repeat the scale.
    for (size_t i = begin; i < span.end; ++i)
      if (i == begin || llvm::any_of(samples, [&](const Sample *sample) {
            return sample->formula.features[i] != first.features[i];
          }))
        free.push_back({i, term, i == begin});
    begin = span.end;
  }
}

double Solver::getLoss(ArrayRef<double> trial) const {
  double loss = 0;
  for (auto [sample, us] : llvm::zip_equal(samples, targets)) {
    double error = portable::log2(sample->formula.evaluate(trial) / us);
    loss += sample->weight * knee * std::sqrt(error * error + knee * knee);
  }
  for (const Unknown &unknown : free)
    loss += unknown.getRidge() * trial[unknown.constant] *
            trial[unknown.constant] / 2;
  return loss;
}

void Solver::linearize() {
  Index size = free.size();
  // Transposed, and in single precision: it only steers.
  Eigen::MatrixXf jacobian(size, samples.size());
  gradient.setZero(size);
  SmallVector<double, 8> shares(samples.front()->formula.terms.size());
  for (auto [column, sample] : llvm::enumerate(samples)) {
    const Formula &formula = sample->formula;
    double error =
        portable::log2(formula.evaluate(constants, shares) / targets[column]);
    double root = std::sqrt(sample->weight * knee /
                            std::sqrt(error * error + knee * knee));
    for (Index i = 0; i < size; ++i) {
      double slope =
          root * shares[free[i].term] * formula.features[free[i].constant];
      // Products of the tiniest would be denormal, and slow.
      jacobian(i, column) = std::abs(slope) < 1e-9 ? 0 : slope;
      gradient[i] += slope * root * error;
    }
  }
  Eigen::MatrixXf product = Eigen::MatrixXf::Zero(size, size);
  product.selfadjointView<Eigen::Lower>().rankUpdate(jacobian);
  hessian = product.cast<double>();
  for (Index i = 0; i < size; ++i) {
    gradient[i] += free[i].getRidge() * constants[free[i].constant];
    hessian(i, i) += free[i].getRidge();
  }
}

std::vector<double> Solver::moveBy(const VectorXd &step) const {
  std::vector<double> moved = constants;
  for (auto [i, unknown] : llvm::enumerate(free))
    moved[unknown.constant] =
        std::clamp<double>(moved[unknown.constant] + step[i],
                           -KernelFit::mostDoublings, KernelFit::mostDoublings);
  return moved;
}

void Solver::descend(int steps) {
  constexpr int mostTrials = 8;
  double loss = getLoss(constants), damping = 1;
  for (int step = 0; step < steps; ++step) {
    linearize();
    for (int trial = 0; trial < mostTrials; ++trial, damping *= 6) {
      MatrixXd damped = hessian;
      damped.diagonal().array() += damping;
      std::vector<double> moved = moveBy(-damped.ldlt().solve(gradient));
      if (double lower = getLoss(moved); lower < loss) {
        constants = std::move(moved);
        loss = lower;
        damping /= 5;
        break;
      }
    }
  }
}

bool Solver::capAnomalies() {
  bool isAnyCapped = false;
  for (auto [sample, target] : llvm::zip_equal(samples, targets)) {
    double ownUs = sample->formula.evaluate(constants);
    for (const Formula &larger : sample->larger) {
      double us = larger.evaluate(constants);
      if (std::min(ownUs, target) > mostInversion * us) {
        target = us;
        isAnyCapped = true;
      }
    }
  }
  return isAnyCapped;
}

void Solver::prune(size_t count) {
  linearize();
  MatrixXd inverse =
      hessian.ldlt().solve(MatrixXd::Identity(free.size(), free.size()));
  std::vector<bool> isDropped(free.size());
  for (size_t left = free.size(); left > count; --left) {
    auto getHarm = [&](size_t i) {
      double value = constants[free[i].constant];
      return isDropped[i] || free[i].isScale ? HUGE_VAL
                                             : value * value / inverse(i, i);
    };
    size_t least = 0;
    for (size_t i = 1; i < free.size(); ++i)
      if (getHarm(i) < getHarm(least))
        least = i;
    if (getHarm(least) == HUGE_VAL)
      break;
    VectorXd column = inverse.col(least);
    constants =
        moveBy(column * (-constants[free[least].constant] / column[least]));
    inverse -= column * (column.transpose() / column[least]);
    isDropped[least] = true;
  }
  std::vector<Unknown> kept;
  for (auto [i, unknown] : llvm::enumerate(free)) {
    if (isDropped[i])
      constants[unknown.constant] = 0;
    else
      kept.push_back(unknown);
  }
  free = std::move(kept);
}

std::vector<double> rlx::solve(ArrayRef<const Sample *> samples,
                               size_t mostConstants) {
  Solver solver(samples);
  solver.descend(14);
  for (int round = 0; round < 2 && solver.capAnomalies(); ++round)
    solver.descend(4);
  // In two rounds, since the Hessian holds only nearby.
  for (size_t count :
       {(solver.countFree() + mostConstants) / 2, mostConstants}) {
    solver.prune(count);
    solver.descend(6);
  }
  return solver.takeConstants();
}
