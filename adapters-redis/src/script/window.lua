-- A strict window. The log is the hash's numbered fields, from `first` up to but not including `beyond`.
--
-- An entry holds the time when its grant stops counting, and the total granted before it. Both rise along the log, so
-- every question is a binary search. Totals wrap around long before they would round.

local WRAP = 2 ^ 52
local period = span
local first, beyond, total
-- The first entry that still counts, the tokens from there on, and when the last entry and a new one stop counting.
local live, counted, last_ends, new_ends

local function entry(index)
  local ends, before = string.match(redis.call('HGET', key, text(index)), '(%d+) (%d+)')
  return tonumber(ends), tonumber(before)
end

local function granted_from(index)
  if index == beyond then return 0 end
  local _, before = entry(index)
  return (total - before) % WRAP
end

-- The least index from `low` on that passes, or `beyond`. It is usually near, so the steps start small.
local function search(low, passes)
  local high, step = low, 1
  while high < beyond and not passes(high) do
    low, high, step = high + 1, min(high + step, beyond), step * 2
  end
  while low < high do
    local middle = floor((low + high) / 2)
    if passes(middle) then high = middle else low = middle + 1 end
  end
  return low
end

local function open(stored, _, _, returned)
  first, beyond, total = string.match(stored or '0 0 0', '(%S+) (%S+) (%S+)')
  first, beyond, total = tonumber(first), tonumber(beyond), tonumber(total)
  live = search(first, function(index) return entry(index) > now end)
  -- Returned tokens are those of the last entry.
  if live < beyond then total = (total - returned) % WRAP end
  counted, last_ends = granted_from(live), beyond > first and entry(beyond - 1) or 0
  -- A grant may reach its waiter up to `hold` from now, and its period starts only then.
  new_ends = max(now + hold + period, last_ends)
  return most - counted
end

local function time_until(tokens, taken)
  -- More than one window's worth takes whole periods, and then the rest.
  local periods = floor((tokens - 1) / most)
  local may_stay = most - (tokens - periods * most) - taken
  local ends = now
  if may_stay < 0 then
    ends = new_ends
  elseif counted > may_stay then
    ends = entry(search(live, function(index) return granted_from(index) <= may_stay end) - 1)
  end
  return ends - now + periods * period
end

local function save(taken)
  -- Each call adds one entry at most, so a bounded sweep keeps up and never blocks the server.
  local dead = {}
  while first < live and #dead < 64 do
    dead[#dead + 1], first = text(first), first + 1
  end
  if #dead > 0 then redis.call('HDEL', key, unpack(dead)) end
  if taken > 0 then
    redis.call('HSET', key, text(beyond), format('%.0f %.0f', new_ends, total))
    beyond, total, last_ends = beyond + 1, (total + taken) % WRAP, new_ends
  end
  return format('%.0f %.0f %.0f', first, beyond, total), last_ends
end
