-- Decides for one instance's requests, which come as runs of (cost, count): those that wait, then those that only try.
--
-- Tokens are taken only when they are free. An instance that has to wait gets a place in line instead, and the cost of
-- its next request counts against those behind it. The reply is the tokens granted to waiters and when to call again,
-- then, for each run of tries, how many are granted and how long the others would have to wait.

local SECOND = 1000000
-- How late an instance may be for its turn, on top of `hold`.
local PATIENCE = 50000

local function wait_for(tokens)
  return math.min(math.max(meter.wait_for(tokens), 1) + (now - clock), 2 ^ 52)
end

-- Undoing a grant is exact only while no other has followed it. It also happens once, should this call run twice.
last_tokens = tonumber(last_tokens) or 0
if unused > 0 and last_call == unused_call then
  meter.give_back(math.min(unused, last_tokens))
  last_call, last_tokens = false, 0
end

local place = #line + 1
for index, turn in ipairs(line) do
  if turn.id == instance then place = index end
end
local waited = table.remove(line, place) ~= nil

-- The tokens to leave for the first `count` in line. One with a smaller limit than ours needs the difference too.
local function claimed(count)
  local costs, least = 0, most
  for index = 1, count do
    costs, least = costs + line[index].cost, math.min(least, line[index].most)
  end
  return costs + most - least
end

local free, others = meter.free(), claimed(#line)
-- A turn is one request. Past that, an instance takes only what nobody has claimed, and only its even share.
local spare = math.min(free - others, math.ceil(free / (#line + 1)))
local granted, unserved, next_cost = 0, unlisted, nil
local first_try = FIRST_RUN + 2 * waiting_runs
for index = FIRST_RUN, first_try - 1, 2 do
  local cost, count = tonumber(ARGV[index]), tonumber(ARGV[index + 1])
  if index == FIRST_RUN then
    spare = cost <= free - claimed(place - 1) and math.max(spare, cost) or 0
  end
  local fit = next_cost and 0 or math.min(count, math.floor((spare - granted) / cost))
  granted, unserved = granted + fit * cost, unserved + (count - fit) * cost
  if fit < count then next_cost = next_cost or cost end
end
meter.take(granted)
if granted > 0 then
  place = #line + 1
  if waited then served = now end
end

local reply = { granted, 0 }
for index = first_try, #ARGV, 2 do
  local cost, count = tonumber(ARGV[index]), tonumber(ARGV[index + 1])
  local fit = unserved > 0 and 0 or math.max(math.min(count, math.floor((meter.free() - others) / cost)), 0)
  meter.take(fit * cost)
  granted = granted + fit * cost
  reply[#reply + 1] = fit
  reply[#reply + 1] = fit < count and wait_for(others + unserved + cost) or 0
end

if next_cost then
  -- A long wait is taken in steps. So a place is given up soon after its instance dies, and one behind moves up.
  local wait = wait_for(claimed(place - 1) + next_cost)
  reply[2] = math.min(wait, math.max(SECOND, math.ceil(wait / 4)))
  local lapses = clock + reply[2] + hold + PATIENCE
  table.insert(line, place, { id = instance, cost = next_cost, most = most, lapses = lapses })
end

if granted > 0 then last_call, last_tokens = call, granted end
local a, b, c, needed_until = meter.save()
for index, turn in ipairs(line) do
  needed_until = math.max(needed_until, turn.lapses)
  line[index] = string.format('%s %.0f %.0f %.0f;', turn.id, turn.cost, turn.most, turn.lapses)
end
redis.call('HSET', key, 'format', FORMAT, 'kind', KIND, 'at', text(now), 'served', text(served),
  'call', last_call or '', 'tokens', text(last_tokens), 'line', table.concat(line),
  'meter', string.format('%.0f %.0f %.0f', a, b, c))
redis.call('PEXPIREAT', key, text(math.ceil((math.max(needed_until, now) + SECOND) / 1000)))
return reply
