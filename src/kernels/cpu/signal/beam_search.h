// The likeliest labellings of one sequence under a CTC model, whose last class is the blank.
#pragma once

#include <cstdint>
#include <map>
#include <vector>

namespace runnel::cpu {

class BeamSearch {
 public:
  explicit BeamSearch(int64_t width) : width_(width) {}

  void advance(std::vector<double> logits);

  // The labellings that are left, the likeliest first.
  int64_t size() const { return std::ssize(beams_); }
  double log_probability(int64_t rank) const { return beams_[rank].total; }
  std::vector<int64_t> labels(int64_t rank) const;

 private:
  // An earlier prefix, as an index into `prefixes_`, and one more label. The empty prefix has -1 for both.
  using Prefix = std::pair<int64_t, int64_t>;

  // The log probabilities of the paths that spell a prefix: all, those that end in a blank, and the others.
  struct Beam {
    Prefix prefix;
    double total;
    double after_blank;
    double after_label;
  };

  int64_t index_of(const Prefix& prefix);

  int64_t width_;
  std::vector<Prefix> prefixes_;
  std::map<Prefix, int64_t> indices_;
  std::vector<Beam> beams_{{{-1, -1}, 0, 0, -__builtin_inf()}};
};

}  // namespace runnel::cpu
