// A merge sort of rows, over the whole device.
//
// Round 0 sorts each tile in shared memory. Every later round merges pairs of runs, so that they
// double in length. In a merge, an entry's place is its own in its run plus the number of entries
// before it in the other run. No two entries are equal, so the sort is stable.

#ifndef INGOT_DEVICE_SORTING
#define INGOT_DEVICE_SORTING

namespace ingot {

constexpr int kSortThreads = 256;
constexpr int kLargestSortTile = 1024;

// An unsigned integer that orders as `sort` does: NaN is the greatest, and the zeros are equal.
template <typename Key, bool kDescending, typename T>
DEVICE Key SortKey(T a) {
  constexpr Key kTop = Key{1} << (8 * sizeof(Key) - 1);
  Key key;
  if constexpr (kIsFloat<T>) {
    const Key bits = Bitcast<Key>(a);
    key = a != a ? ~Key{0} : a == 0 ? kTop : a < 0 ? ~bits : bits | kTop;
  } else {
    key = Key(a) ^ (kIsSigned<T> ? kTop : 0);
  }
  return kDescending ? ~key : key;
}

template <typename Key>
struct alignas(2 * sizeof(Key)) Entry {
  DEVICE bool operator<(const Entry& other) const {
    return key < other.key || (key == other.key && number < other.number);
  }

  Key key;
  u32 number;  // Its position in the unsorted row.
};

template <typename Key>
struct Sorter {
  using Item = Entry<Key>;

  // `key_of(row, position)` gives the input. The last round calls `emit(row, place, entry)` for
  // each place that is kept.
  template <typename KeyOf, typename Emit>
  DEVICE void Run(i64 round, KeyOf key_of, Emit emit) const {
    const bool is_last = i64{tile} << round >= length;
    const auto put = [&](i64 row, i64 place, const Item& item) {
      if (is_last) emit(row, place, item);
      else Write(As<Item>(scratch), Half(round) + row * length + place, item);
    };
    // A block has one tile of a long row, or as many short rows as fit.
    const i64 tiles = (length + tile - 1) / tile;
    const int run = Min<i64>(length, tile);
    const i64 row = Block() / tiles * (tile / run);
    const i64 start = Block() % tiles * tile;
    if (row >= rows) return;
    if (round > 0) return Merge(round, row, start, put);
    const int own = Min<i64>(run, length - start);
    SortTile(row, start, own, own * Min<i64>(tile / run, rows - row), key_of, put);
  }

  // Where in scratch memory a round leaves its runs.
  DEVICE i64 Half(i64 round) const { return round % 2 * rows * length; }

  // How many of the sorted entries from `begin` to `end` of shared memory precede `item`.
  DEVICE static int CountBefore(const Item& item, int begin, int end) {
    int low = begin;
    while (low < end) {
      const int middle = (low + end) / 2;
      if (Read<Item>(Shared<Item>(0), middle) < item) low = middle + 1;
      else end = middle;
    }
    return low - begin;
  }

  // The tile has `count` entries, in rows of `run`.
  template <typename KeyOf, typename Put>
  DEVICE void SortTile(i64 row, i64 start, int run, int count, KeyOf key_of, Put put) const {
    for (int i = Thread(); i < count; i += kSortThreads) {
      const i64 position = start + i % run;
      Write(Shared<Item>(0), i, Item{key_of(row + i / run, position), u32(position)});
    }
    int from = 0;
    for (int width = 1; width < run; width *= 2, from ^= kLargestSortTile) {
      Barrier();
      for (int i = Thread(); i < count; i += kSortThreads) {
        const Item item = Read<Item>(Shared<Item>(0), from + i);
        const int first = from + i / run * run;
        const int mine = i % run & -width;
        const int other = mine ^ width;
        const int before = CountBefore(item, first + Min(other, run), first + Min(other + width, run));
        Write(Shared<Item>(0), (from ^ kLargestSortTile) + i - (mine & width) + before, item);
      }
    }
    Barrier();
    for (int i = Thread(); i < count; i += kSortThreads) {
      if (i % run < kept) put(row + i / run, start + i % run, Read<Item>(Shared<Item>(0), from + i));
    }
  }

  // The block makes one tile of the merged run, from the parts of the two runs that belong there.
  template <typename Put>
  DEVICE void Merge(i64 round, i64 row, i64 start, Put put) const {
    const i64 width = i64{tile} << (round - 1);
    const i64 pair = start & -2 * width;
    const i64 left = Min(Min(width, kept), length - pair);
    const i64 right = Min(Min(width, kept), Max<i64>(length - pair - width, 0));
    const i64 begin = start - pair;
    const i64 end = Min(begin + tile, Min(left + right, kept));
    if (begin >= end) return;
    const auto read = [&](i64 position) {
      return Read<Item>(As<Item>(scratch), Half(round - 1) + row * length + pair + position);
    };

    // Two threads find how many of the first `begin` entries, and of the first `end`, come from the
    // left run. A merge leaves the second half of shared memory free for their answers.
    const auto splits = Shared<i64>(kLargestSortTile * sizeof(Item));
    if (Thread() < 2) {
      const i64 taken = Thread() == 0 ? begin : end;
      i64 low = Max<i64>(taken - right, 0);
      for (i64 high = Min(taken, left); low < high;) {
        const i64 middle = (low + high) / 2;
        if (read(middle) < read(width + taken - 1 - middle)) low = middle + 1;
        else high = middle;
      }
      Write(splits, Thread(), low);
    }
    Barrier();
    const i64 first = Read<i64>(splits, 0);
    const int of_left = Read<i64>(splits, 1) - first;

    const int count = end - begin;
    for (int i = Thread(); i < count; i += kSortThreads) {
      Write(Shared<Item>(0), i, read(i < of_left ? first + i : width + begin - first + i - of_left));
    }
    Barrier();
    for (int i = Thread(); i < count; i += kSortThreads) {
      const Item item = Read<Item>(Shared<Item>(0), i);
      const int place = i < of_left ? i + CountBefore(item, of_left, count)
                                    : i - of_left + CountBefore(item, 0, of_left);
      put(row, start + place, item);
    }
  }

  i64 rows;
  i64 length;  // At least 1.
  i64 kept;    // Of each row, and so of each run: the rest is dropped as early as may be.
  int tile;    // A power of two.
  char* scratch;
};

}  // namespace ingot

#endif  // INGOT_DEVICE_SORTING
