#include "cluster/channel.h"

#include <stdexcept>

#include "adagrow/limits.h"

namespace adagrow {
namespace {

/// Messages are sent in chunks, because Gloo needs an upper bound on the size of each receive, and
/// heartbeats are transmitted only between chunks.
constexpr size_t kChunkWords = size_t{128} << 10;

}  // namespace

void Message::ThrowMalformed(const std::string& detail) {
  throw std::runtime_error("another task of the job sent a malformed message: " + detail);
}

bool Channel::Send(Message& message) {
  const std::scoped_lock lock(send_mutex_);
  const auto words = std::span(message.words_).first(message.word_count_);
  words[0] = words.size();
  for (size_t offset = 0; offset < words.size(); offset += kChunkWords) {
    const auto chunk = words.subspan(offset, std::min(kChunkWords, words.size() - offset));
    if (!process_group_->Send(peer_rank_, std::as_bytes(chunk))) return false;
  }
  return true;
}

bool Channel::Receive(Message& message) {
  message.Clear().Resize(kChunkWords);
  message.words_[0] = 0;
  // The buffer grows with the received data, so a corrupt length cannot force a large allocation.
  for (size_t offset = 0, word_count = kChunkWords; offset < word_count; offset += kChunkWords) {
    message.Resize(std::min(offset + kChunkWords, word_count));
    const auto chunk = std::span(message.words_).first(message.word_count_).subspan(offset);
    if (!process_group_->Receive(peer_rank_, std::as_writable_bytes(chunk))) return false;
    word_count = message.words_[0];
    constexpr size_t kMaxWordCount = limits::kMaxMessageBytes / Message::kWordBytes;
    Message::Validate(word_count > 0 && word_count <= kMaxWordCount,
                      "its length is {} words; expected 1 to {}", word_count, kMaxWordCount);
  }
  message.word_count_ = message.words_[0];
  return true;
}

}  // namespace adagrow
