// WAV files of 16-bit PCM samples.
#include <cstring>

#include "backend/kernel_table.h"
#include "base/tstring.h"
#include "kernels/cpu/codecs/file_bytes.h"
#include "numerics/scalar.h"

namespace runnel::cpu {
namespace {

constexpr int kPcmEncoding = 1;
constexpr int64_t kSampleBytes = 2;
constexpr float kFullScale = 32768;

struct Sound {
  int64_t channels = 0;
  int64_t sample_rate = 0;
  std::string_view samples;
};

void read_format(FieldReader chunk, Sound& sound) {
  const uint32_t encoding = chunk.number(2);
  sound.channels = chunk.number(2);
  sound.sample_rate = chunk.number(4);
  chunk.bytes(4);  // bytes per second
  const uint32_t frame_bytes = chunk.number(2);
  const uint32_t bits = chunk.number(2);
  require(encoding == kPcmEncoding && bits == 8 * kSampleBytes,
          "only 16-bit PCM can be read, but the WAV data has encoding ", encoding, " and ", bits, " bits");
  require(sound.channels > 0 && frame_bytes == sound.channels * kSampleBytes, "the WAV data has ", frame_bytes,
          " bytes in a frame of ", sound.channels, " channels");
  require(sound.sample_rate <= INT32_MAX, "the WAV data has the sample rate ", sound.sample_rate);
}

Sound parse_wav(std::string_view contents) {
  require(contents.size() >= 12 && contents.starts_with("RIFF") && contents.substr(8, 4) == "WAVE",
          "the contents are not a WAV file");
  FieldReader file(contents.substr(12), "WAV");
  Sound sound;
  while (true) {
    const std::string_view name = file.bytes(4);
    const std::string_view chunk = file.bytes(file.number(4));
    if (name == "fmt ") read_format({chunk, "WAV"}, sound);
    if (name == "data") {
      require(sound.channels > 0, "the WAV data has samples before their format");
      sound.samples = chunk;
      return sound;
    }
    file.bytes(chunk.size() % 2);  // chunks are padded to an even size
  }
}

class DecodeWav {
 public:
  explicit DecodeWav(const Attrs& attrs)
      : channels_(attrs.get_int("desired_channels")), frames_(attrs.get_int("desired_samples")) {}

  void operator()(KernelContext& context) const {
    const Sound sound = parse_wav(context.input(0).to_scalar<TString>("the contents").view());
    const int64_t stored_frames = static_cast<int64_t>(sound.samples.size()) / (sound.channels * kSampleBytes);
    const int64_t frames = frames_ == -1 ? stored_frames : frames_;
    const int64_t channels = channels_ == -1 ? sound.channels : channels_;
    const MutableTensorView audio = context.allocate_output(0, {frames, channels});
    *context.allocate_output(1, {}).data<int32_t>() = static_cast<int32_t>(sound.sample_rate);

    // Missing channels repeat the last one, and missing frames are silent.
    float* next = audio.data<float>();
    for (int64_t frame = 0; frame < frames && frame < stored_frames; ++frame) {
      for (int64_t channel = 0; channel < channels; ++channel) {
        const int64_t index = frame * sound.channels + minimum(channel, sound.channels - 1);
        int16_t sample = 0;
        std::memcpy(&sample, sound.samples.data() + index * kSampleBytes, sizeof sample);
        *next++ = static_cast<float>(sample) / kFullScale;
      }
    }
    while (next != audio.data<float>() + audio.size()) *next++ = 0;
  }

 private:
  int64_t channels_;
  int64_t frames_;
};

struct EncodeWav {
  void operator()(KernelContext& context) const {
    constexpr int64_t kHeaderBytes = 44;
    const TensorView audio = context.input(0).require_rank(2, "the audio");
    const int64_t sample_rate = context.input(1).to_int("the sample rate");
    const int64_t channels = audio.dim(1);
    require(channels > 0 && channels <= INT16_MAX, "a WAV file cannot have ", channels, " channels");
    const int64_t frame_bytes = channels * kSampleBytes;
    require(sample_rate > 0 && sample_rate * frame_bytes <= UINT32_MAX, "a WAV file cannot have the sample rate ",
            sample_rate);
    const int64_t data_bytes = audio.size() * kSampleBytes;
    require(kHeaderBytes + data_bytes <= UINT32_MAX, "a WAV file cannot hold ", audio.size(), " samples");

    std::string file = "RIFF";
    file.reserve(kHeaderBytes + data_bytes);
    append_field(file, kHeaderBytes - 8 + data_bytes, 4);
    file += "WAVEfmt ";
    append_field(file, 16, 4);  // the size of the six fields that follow
    append_field(file, kPcmEncoding, 2);
    append_field(file, channels, 2);
    append_field(file, sample_rate, 4);
    append_field(file, sample_rate * frame_bytes, 4);
    append_field(file, frame_bytes, 2);
    append_field(file, 8 * kSampleBytes, 2);
    file += "data";
    append_field(file, data_bytes, 4);
    for (const float sample : audio.values<float>()) {
      const float level = minimum(maximum(__builtin_roundf(sample * kFullScale), -kFullScale), kFullScale - 1);
      append_field(file, is_nan(level) ? 0 : static_cast<int64_t>(level), kSampleBytes);
    }
    *context.allocate_output(0, {}).data<TString>() = file;
  }
};

}  // namespace

void register_wav_kernels(KernelTable& table) {
  table.add_untyped<DecodeWav>("DecodeWav");
  table.add_untyped<EncodeWav>("EncodeWav").host_inputs({1});
}

}  // namespace runnel::cpu
