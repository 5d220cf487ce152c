#include "kernels/cpu/text/unicode.h"

#include <algorithm>
#include <bit>
#include <span>

namespace runnel::cpu {
namespace {

// Every `step`th character from `first` to `last` changes case by adding `shift`.
struct CaseRun {
  char32_t first;
  char32_t last;
  int step;
  int shift;
};

// A character that becomes several.
struct CaseExpansion {
  char32_t character;
  const char* text;
};

#include "kernels/cpu/text/case_tables.inc"

struct CaseTables {
  std::span<const CaseRun> runs;
  std::span<const CaseExpansion> expansions;
};

constexpr CaseTables kToLower = {kLowerRuns, kLowerExpansions};
constexpr CaseTables kToUpper = {kUpperRuns, kUpperExpansions};
constexpr char32_t kReplacementCharacter = 0xfffd;

void append_character(std::string& out, char32_t character) {
  const int trailing = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  out += static_cast<char>((trailing == 0 ? 0 : 0xff80 >> trailing) | character >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | (character >> (6 * i) & 0x3f));
}

// Removes the first character, or one byte that does not start one.
char32_t take_character(std::string_view& text) {
  constexpr char32_t kSmallest[] = {0, 0, 0x80, 0x800, 0x10000};
  const auto lead = static_cast<uint8_t>(text[0]);
  const auto size = static_cast<size_t>(std::countl_one(lead));
  text.remove_prefix(1);
  if (size == 0) return lead;
  if (size == 1 || size > 4 || size - 1 > text.size()) return kReplacementCharacter;
  char32_t character = lead & (0xff >> size);
  for (const char byte : text.substr(0, size - 1)) {
    if (starts_character(byte)) return kReplacementCharacter;
    character = character << 6 | (byte & 0x3f);
  }
  if (character < kSmallest[size]) return kReplacementCharacter;
  text.remove_prefix(size - 1);
  return character;
}

// Empty if the character stays as it is.
std::string changed(char32_t character, const CaseTables& tables) {
  const auto expansion = std::ranges::lower_bound(tables.expansions, character, {}, &CaseExpansion::character);
  if (expansion != tables.expansions.end() && expansion->character == character) return expansion->text;
  std::string text;
  const auto run = std::ranges::lower_bound(tables.runs, character, {}, &CaseRun::last);
  if (run != tables.runs.end() && run->first <= character && (character - run->first) % run->step == 0) {
    append_character(text, character + run->shift);
  }
  return text;
}

bool has_case(char32_t character) {
  return !changed(character, kToLower).empty() || !changed(character, kToUpper).empty();
}

// Marks that may stand within a word: the apostrophes, some stops and the combining accents.
bool is_within_word(char32_t character) {
  return std::u32string_view(U"'.:^`\u00b7\u2019").find(character) != std::u32string_view::npos ||
         (character >= 0x300 && character < 0x370);
}

bool continues_word(std::string_view text) {
  while (!text.empty()) {
    const char32_t character = take_character(text);
    if (!is_within_word(character)) return has_case(character);
  }
  return false;
}

}  // namespace

std::string ascii_in_case(std::string_view text, LetterCase target) {
  const char first = target == LetterCase::kLower ? 'A' : 'a';
  std::string result(text);
  for (char& byte : result) byte = byte >= first && byte < first + 26 ? static_cast<char>(byte ^ 0x20) : byte;
  return result;
}

std::string utf8_in_case(std::string_view text, LetterCase target) {
  constexpr char32_t kCapitalSigma = 0x3a3;
  constexpr char32_t kFinalSigma = 0x3c2;
  const bool lowers = target == LetterCase::kLower;
  std::string result;
  char32_t previous = 0;
  while (!text.empty()) {
    const char32_t character = take_character(text);
    if (lowers && character == kCapitalSigma && has_case(previous) && !continues_word(text)) {
      append_character(result, kFinalSigma);
    } else if (const std::string other = changed(character, lowers ? kToLower : kToUpper); !other.empty()) {
      result += other;
    } else {
      append_character(result, character);
    }
    if (!is_within_word(character)) previous = character;
  }
  return result;
}

}  // namespace runnel::cpu
