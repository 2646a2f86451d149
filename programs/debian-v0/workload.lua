-- Strings, tables, sorting, closures, coroutines and the collector, with output that never varies.
local file = assert(io.open(arg[1]))
local text = file:read("a")
file:close()

local counts, words, total = {}, {}, 0
for word in text:gmatch("%a+") do
    if not counts[word] then
        words[#words + 1] = word
    end
    counts[word] = (counts[word] or 0) + 1
    total = total + 1
end
table.sort(words, function(a, b)
    return counts[a] > counts[b] or (counts[a] == counts[b] and a < b)
end)
assert(select(2, text:gsub("%a+", string.upper)) == total)
print(total, #words, table.concat(words, " ", 1, 5))

local function tree(depth)
    return depth > 0 and { tree(depth - 1), tree(depth - 1) } or {}
end
local function size(node)
    return node[1] and 1 + size(node[1]) + size(node[2]) or 1
end
for depth = 8, 14 do
    assert(size(tree(depth)) == (2 << depth) - 1)
end

local function primes(limit)
    return coroutine.wrap(function()
        local composite = {}
        for n = 2, limit do
            if not composite[n] then
                coroutine.yield(n)
                for multiple = n * n, limit, n do
                    composite[multiple] = true
                end
            end
        end
    end)
end
local found, sum = 0, 0
for prime in primes(100000) do
    found, sum = found + 1, sum + prime
end
assert(found == 9592)
print(found, sum)
