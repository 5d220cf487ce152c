// The hash-bucket ops. Trained embeddings depend on these exact functions.
#include <bit>
#include <cstring>
#include <utility>

#include "kernels/cpu/text/each_string.h"
#include "kernels/cpu/text/fingerprint.h"

namespace runnel::cpu {
namespace {

using std::rotl;
using std::rotr;

// Up to eight bytes as a little-endian number.
uint64_t load(const char* bytes, size_t size = 8) {
  uint64_t word = 0;
  std::memcpy(&word, bytes, size);
  return word;
}

uint64_t shift_mix(uint64_t value) { return value ^ (value >> 47); }

// FarmHash's Fingerprint64.
namespace farm {

constexpr uint64_t k0 = 0xc3a5c85c97cb3127;
constexpr uint64_t k1 = 0xb492b66fbe98f273;
constexpr uint64_t k2 = 0x9ae16a3b2f90404f;

uint64_t combine(uint64_t u, uint64_t v, uint64_t factor) {
  return shift_mix((v ^ shift_mix((u ^ v) * factor)) * factor) * factor;
}

uint64_t up_to_16_bytes(const char* text, uint64_t size) {
  const uint64_t factor = k2 + 2 * size;
  if (size >= 8) {
    const uint64_t head = load(text) + k2;
    const uint64_t tail = load(text + size - 8);
    return combine(rotr(tail, 37) * factor + head, (rotr(head, 25) + tail) * factor, factor);
  }
  if (size >= 4) return combine(size + (load(text, 4) << 3), load(text + size - 4, 4), factor);
  if (size == 0) return k2;
  const uint64_t front = load(text, 1) + (load(text + size / 2, 1) << 8);
  const uint64_t back = size + (load(text + size - 1, 1) << 2);
  return shift_mix(front * k2 ^ back * k0) * k2;
}

uint64_t up_to_64_bytes(const char* text, uint64_t size) {
  const char* end = text + size;
  const uint64_t factor = k2 + 2 * size;
  // Mixes four words into a partial sum and a hash.
  const auto mix = [factor](uint64_t a, uint64_t b, uint64_t c, uint64_t d, uint64_t salt) {
    const uint64_t sum = rotr(a + b, 43) + rotr(c, 30) + d;
    return std::pair(sum, combine(sum, a + rotr(b + salt, 18) + c, factor));
  };
  const uint64_t head = load(text) * (size <= 32 ? k1 : k2);
  const auto [sum, hash] = mix(head, load(text + 8), load(end - 8) * factor, load(end - 16) * k2, k2);
  if (size <= 32) return hash;
  return mix(load(text + 16) * factor, load(text + 24), (sum + load(end - 32)) * factor,
             (hash + load(end - 24)) * factor, head)
      .second;
}

struct Lanes {
  uint64_t low = 0;
  uint64_t high = 0;
};

Lanes absorb_32_bytes(const char* text, uint64_t a, uint64_t b) {
  const uint64_t start = a + load(text);
  const uint64_t sum = start + load(text + 8) + load(text + 16);
  const uint64_t last = load(text + 24);
  return {sum + last, rotr(b + start + last, 21) + rotr(sum, 44) + start};
}

uint64_t over_64_bytes(const char* text, uint64_t size) {
  constexpr uint64_t kSeed = 81;
  uint64_t x = kSeed * k2 + load(text);
  uint64_t y = kSeed * k1 + 113;
  uint64_t z = shift_mix(y * k2 + 113) * k2;
  Lanes v;
  Lanes w;
  const auto absorb = [&](const char* block, uint64_t factor, uint64_t weight) {
    x = (rotr(x + y + v.low + load(block + 8), 37) * factor) ^ (w.high * weight);
    y = rotr(y + v.high + load(block + 48), 42) * factor + v.low * weight + load(block + 40);
    z = rotr(z + w.low, 33) * factor;
    v = absorb_32_bytes(block, v.high * factor, x + w.low);
    w = absorb_32_bytes(block + 32, z + w.high, y + load(block + 16));
    std::swap(x, z);
  };
  for (uint64_t offset = 0; offset + 64 < size; offset += 64) absorb(text + offset, k1, 1);
  const uint64_t factor = k1 + 2 * (z & 0xff);
  w.low += (size - 1) % 64;
  v.low += w.low;
  w.low += v.low;
  absorb(text + size - 64, factor, 9);
  return combine(combine(v.low, w.low, factor) + shift_mix(y) * k0 + z, combine(v.high, w.high, factor) + x, factor);
}

}  // namespace farm

struct Fingerprint {
  explicit Fingerprint(const Attrs& /*attrs*/) {}

  uint64_t operator()(std::string_view text) const { return fingerprint(text); }
};

constexpr uint64_t kMurmurFactor = 0xc6a4a7935bd1e995;

uint64_t murmur_absorb(uint64_t hash, uint64_t word) {
  return (hash ^ shift_mix(word * kMurmurFactor) * kMurmurFactor) * kMurmurFactor;
}

uint64_t murmur_finish(uint64_t hash) { return shift_mix(shift_mix(hash) * kMurmurFactor); }

// MurmurHash64A, with TensorFlow's seed.
struct Murmur {
  explicit Murmur(const Attrs& /*attrs*/) {}

  uint64_t operator()(std::string_view text) const {
    uint64_t hash = 0xdecafcaffe ^ (text.size() * kMurmurFactor);
    for (; text.size() >= 8; text.remove_prefix(8)) hash = murmur_absorb(hash, load(text.data()));
    if (!text.empty()) hash = (hash ^ load(text.data(), text.size())) * kMurmurFactor;
    return murmur_finish(hash);
  }
};

// SipHash-2-4.
class SipHash {
 public:
  explicit SipHash(const Attrs& attrs) : key_(attrs.get_ints("key")) {
    require(key_.size() == 2, "the key must have 2 elements, but has ", key_.size());
  }

  uint64_t operator()(std::string_view text) const {
    uint64_t a = key_[0] ^ 0x736f6d6570736575;
    uint64_t b = key_[1] ^ 0x646f72616e646f6d;
    uint64_t c = key_[0] ^ 0x6c7967656e657261;
    uint64_t d = key_[1] ^ 0x7465646279746573;
    const auto absorb = [&](uint64_t word, int rounds) {
      d ^= word;
      for (int round = 0; round < rounds; ++round) {
        a += b;
        c += d;
        b = rotl(b, 13) ^ a;
        d = rotl(d, 16) ^ c;
        a = rotl(a, 32) + d;
        c += b;
        b = rotl(b, 17) ^ c;
        d = rotl(d, 21) ^ a;
        c = rotl(c, 32);
      }
      a ^= word;
    };
    const uint64_t size = text.size();
    for (; text.size() >= 8; text.remove_prefix(8)) absorb(load(text.data()), 2);
    absorb(size << 56 | (text.empty() ? 0 : load(text.data(), text.size())), 2);
    c ^= 0xff;
    absorb(0, 4);
    return a ^ b ^ c ^ d;
  }

 private:
  Dims key_;
};

template <class Hash>
class HashBucket {
 public:
  explicit HashBucket(const Attrs& attrs) : hash_(attrs), bucket_count_(attrs.get_int("num_buckets")) {
    require(attrs.get_int("num_buckets") > 0, "num_buckets must be positive");
  }

  void operator()(KernelContext& context) const {
    map_strings<int64_t>(context,
                         [&](std::string_view text) { return static_cast<int64_t>(hash_(text) % bucket_count_); });
  }

 private:
  Hash hash_;
  uint64_t bucket_count_;
};

}  // namespace

uint64_t fingerprint(std::string_view text) {
  if (text.size() <= 16) return farm::up_to_16_bytes(text.data(), text.size());
  return (text.size() <= 64 ? farm::up_to_64_bytes : farm::over_64_bytes)(text.data(), text.size());
}

uint64_t chain_fingerprints(uint64_t first, uint64_t second) {
  return murmur_finish(murmur_absorb(first ^ kMurmurFactor, second));
}

void register_string_hash_kernels(KernelTable& table) {
  table.add_untyped<HashBucket<Murmur>>("StringToHashBucket");
  table.add_untyped<HashBucket<Fingerprint>>("StringToHashBucketFast");
  table.add_untyped<HashBucket<SipHash>>("StringToHashBucketStrong");
}

}  // namespace runnel::cpu
