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

// Empty if the character stays as it is.
std::string changed(char32_t character, const CaseTables& tables) {
  const auto expansion = std::ranges::lower_bound(tables.expansions, character, {}, &CaseExpansion::character);
  if (expansion != tables.expansions.end() && expansion->character == character) return expansion->text;
  std::string text;
  const auto run = std::ranges::lower_bound(tables.runs, character, {}, &CaseRun::last);
  if (run != tables.runs.end() && run->first <= character && (character - run->first) % run->step == 0) {
    append_utf8(text, character + run->shift);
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
    const char32_t character = take_utf8(text).value_or(kReplacementCharacter);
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
    const char32_t character = take_utf8(text).value_or(kReplacementCharacter);
    if (lowers && character == kCapitalSigma && has_case(previous) && !continues_word(text)) {
      append_utf8(result, kFinalSigma);
    } else if (const std::string other = changed(character, lowers ? kToLower : kToUpper); !other.empty()) {
      result += other;
    } else {
      append_utf8(result, character);
    }
    if (!is_within_word(character)) previous = character;
  }
  return result;
}

void append_utf8(std::string& out, char32_t character) {
  const int trailing = (character >= 0x80) + (character >= 0x800) + (character >= 0x10000);
  out += static_cast<char>((trailing == 0 ? 0 : 0xff80 >> trailing) | character >> (6 * trailing));
  for (int i = trailing - 1; i >= 0; --i) out += static_cast<char>(0x80 | (character >> (6 * i) & 0x3f));
}

std::optional<char32_t> take_utf8(std::string_view& text) {
  const auto lead = static_cast<uint8_t>(text[0]);
  text.remove_prefix(1);
  if (lead < 0x80) return lead;
  if (lead < 0xc2 || lead > 0xf4) return std::nullopt;
  // The second byte's range rules out overlong forms, surrogates and what lies beyond Unicode.
  int lowest = lead == 0xe0 ? 0xa0 : lead == 0xf0 ? 0x90 : 0x80;
  int highest = lead == 0xed ? 0x9f : lead == 0xf4 ? 0x8f : 0xbf;
  const int size = std::countl_one(lead);
  char32_t character = lead & (0xff >> size);
  for (int i = 1; i < size; ++i, lowest = 0x80, highest = 0xbf) {
    const int byte = text.empty() ? 0 : static_cast<uint8_t>(text[0]);
    if (byte < lowest || byte > highest) return std::nullopt;
    character = character << 6 | (byte & 0x3f);
    text.remove_prefix(1);
  }
  return character;
}

}  // namespace runnel::cpu
