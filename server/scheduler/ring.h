#pragma once

namespace warpstring {

template <typename T>
struct RingLink {
  T* before = nullptr;
  T* after = nullptr;  // Null while its owner is in no ring.
};

// Items that take turns. They bring their own links, so nothing here allocates or searches.
template <typename T, RingLink<T> T::* kLink>
class Ring {
 public:
  bool empty() const { return first_ == nullptr; }
  T* first() const { return first_; }
  T* last() const { return (first_->*kLink).before; }  // Of a ring that is not empty.

  // Null after the last.
  T* After(const T& item) const {
    T* next = (item.*kLink).after;
    return next == first_ ? nullptr : next;
  }

  void PushBack(T& item) {
    if (first_ == nullptr) first_ = (item.*kLink).before = &item;
    T* before = last();
    item.*kLink = {before, first_};
    (before->*kLink).after = (first_->*kLink).before = &item;
  }

  void Remove(T& item) {
    const RingLink<T> link = item.*kLink;
    if (first_ == &item) first_ = link.after == &item ? nullptr : link.after;
    (link.before->*kLink).after = link.after;
    (link.after->*kLink).before = link.before;
    item.*kLink = {};
  }

  void MoveToBack(T& item) {
    if (first_ == &item) {
      first_ = (item.*kLink).after;
    } else {
      Remove(item);
      PushBack(item);
    }
  }

 private:
  T* first_ = nullptr;
};

}  // namespace warpstring
