// Posts transfers between accounts in atomic batches. An account that refuses a withdrawal throws,
// which rolls its batch back. A final audit checks that no money was created or lost.

#include <cinttypes>
#include <cstddef>
#include <cstdint>
#include <cstdio>

namespace {

using Cents = std::int64_t;

constexpr std::size_t account_count = 96;
constexpr std::size_t batch_size = 12;
constexpr int months = 12;
constexpr int batches_per_month = 3000;
constexpr Cents opening_balance = 400000;

class Random {
  public:
    std::uint32_t below(std::uint32_t bound) {
        state_ = state_ * 6364136223846793005U + 1442695040888963407U;
        return static_cast<std::uint32_t>(state_ >> 32) % bound;
    }

  private:
    std::uint64_t state_ = 13;
};

struct Refusal {
    explicit Refusal(Cents by) : excess(by) {}
    virtual ~Refusal() = default;
    Cents excess;
};

struct InsufficientFunds : Refusal {
    using Refusal::Refusal;
};

struct LimitExceeded : Refusal {
    using Refusal::Refusal;
};

struct CapacityExceeded {};

template <typename T, std::size_t Capacity> class FixedVector {
  public:
    void push(const T &item) {
        if (size_ == Capacity) {
            throw CapacityExceeded();
        }
        items_[size_++] = item;
    }
    void clear() {
        size_ = 0;
    }
    const T &operator[](std::size_t index) const {
        return items_[index];
    }
    const T *begin() const {
        return items_;
    }
    const T *end() const {
        return items_ + size_;
    }

  private:
    T items_[Capacity] = {};
    std::size_t size_ = 0;
};

template <typename T, typename Range, typename Step>
T fold(const Range &range, T result, Step step) {
    for (const auto &item : range) {
        result = step(result, item);
    }
    return result;
}

class Account {
  public:
    virtual ~Account() = default;
    // Throws a Refusal unless the amount may be withdrawn.
    virtual void authorize(Cents amount) const = 0;
    // What the bank owes for one month; negative for a charge.
    virtual Cents interest() const = 0;
    Cents balance() const {
        return balance_;
    }
    void adjust(Cents amount) noexcept {
        balance_ += amount;
    }

  protected:
    void require_funds(Cents amount) const {
        if (amount > balance_) {
            throw InsufficientFunds(amount - balance_);
        }
    }

  private:
    Cents balance_ = opening_balance;
};

class Checking final : public Account {
  public:
    void authorize(Cents amount) const override {
        require_funds(amount);
    }
    Cents interest() const override {
        return balance() < 50000 ? -500 : 0;
    }
};

template <Cents Limit> class Savings final : public Account {
  public:
    void authorize(Cents amount) const override {
        if (amount > Limit) {
            throw LimitExceeded(amount - Limit);
        }
        require_funds(amount);
    }
    Cents interest() const override {
        return balance() * 25 / 10000;
    }
};

template <Cents Overdraft> class Credit final : public Account {
  public:
    void authorize(Cents amount) const override {
        require_funds(amount - Overdraft);
    }
    Cents interest() const override {
        return balance() < 0 ? balance() * 150 / 10000 : 0;
    }
};

struct Transfer {
    Account *from, *to;
    Cents amount;
};

// Undoes its transfers on destruction unless they were committed.
class Batch {
  public:
    Batch() = default;
    Batch(const Batch &) = delete;
    Batch &operator=(const Batch &) = delete;
    ~Batch() {
        for (const Transfer &transfer : pending_) {
            transfer.from->adjust(transfer.amount);
            transfer.to->adjust(-transfer.amount);
        }
    }
    void post(const Transfer &transfer) {
        transfer.from->authorize(transfer.amount);
        pending_.push(transfer);
        transfer.from->adjust(-transfer.amount);
        transfer.to->adjust(transfer.amount);
    }
    void commit() {
        pending_.clear();
    }

  private:
    FixedVector<Transfer, batch_size> pending_;
};

class Ledger {
  public:
    template <typename Group> void open(Group &group) {
        for (Account &account : group) {
            accounts_.push(&account);
        }
    }
    void post_batch(Random &random) {
        Batch batch;
        for (std::size_t i = 0; i < batch_size; i++) {
            Account *from = accounts_[random.below(account_count)];
            Account *to = accounts_[random.below(account_count)];
            batch.post({from, to, 1 + random.below(20000)});
        }
        batch.commit();
    }
    void close_month() {
        for (Account *account : accounts_) {
            interest_paid_ += account->interest();
            account->adjust(account->interest());
        }
    }
    bool audit() const {
        Cents total = fold(accounts_, Cents{0},
                           [](Cents sum, const Account *next) { return sum + next->balance(); });
        return total == opening_balance * Cents{account_count} + interest_paid_;
    }
    std::uint64_t digest() const {
        return fold(accounts_, std::uint64_t{0}, [](std::uint64_t hash, const Account *next) {
            return (hash ^ static_cast<std::uint64_t>(next->balance())) * 1099511628211U;
        });
    }

  private:
    FixedVector<Account *, account_count> accounts_;
    Cents interest_paid_ = 0;
};

bool simulate() {
    Checking checking[account_count / 2];
    Savings<19800> savings[account_count / 4];
    Credit<100000> credit[account_count / 4];
    Ledger ledger;
    ledger.open(checking);
    ledger.open(savings);
    ledger.open(credit);
    Random random;
    int committed = 0, unfunded = 0, over_limit = 0;
    Cents shortfall = 0;
    for (int month = 0; month < months; month++) {
        for (int i = 0; i < batches_per_month; i++) {
            try {
                ledger.post_batch(random);
                committed++;
            } catch (const InsufficientFunds &refusal) {
                unfunded++;
                shortfall += refusal.excess;
            } catch (const Refusal &) {
                over_limit++;
            }
        }
        ledger.close_month();
    }
    std::printf("batches: %d committed, %d over limit\n", committed, over_limit);
    std::printf("unfunded: %d, short by %" PRId64 " cents\n", unfunded, shortfall);
    std::printf("balances: %016" PRIx64 "\n", ledger.digest());
    return ledger.audit();
}

} // namespace

int main() {
    try {
        if (simulate()) {
            return 0;
        }
        std::fputs("ledger: the books do not balance\n", stderr);
    } catch (...) {
        std::fputs("ledger: unexpected exception\n", stderr);
    }
    return 1;
}
