-- Decides for one instance's requests, which come as runs of (cost, count): those that wait, then those that only try.
--
-- Tokens are taken only when they are free. An instance that has to wait gets a place in line instead, and the cost of
-- its next request counts against those behind it. A key's numbers in the reply are the tokens granted to waiters and
-- when to call again, then, for each run of tries, how many are granted and how long the others would have to wait.

-- How late an instance may be for its turn, on top of `hold`.
local PATIENCE = 50000
local instance = string.match(call, '%x+')

-- The tokens to leave for the first `count` in line. One with a smaller limit than ours needs the difference too.
local function claimed(line, count)
  local costs, least = 0, most
  for index = 1, count do
    costs, least = costs + line[index].cost, min(least, line[index].most)
  end
  return costs + most - least
end

local function wait_for(tokens, taken)
  return min(max(time_until(tokens, taken), 1) + (now - clock), 2 ^ 52)
end

local function decide(its_key, ask)
  -- The first number is for the shortcut.
  local _, its_hold, unused_serial, unused, unserved, waiting_runs, cursor = struct.unpack('<dddddd', ask)

  local stored_format, kind, stored_at, served, stored_line, stored_meter =
    unpack(redis.call('HMGET', its_key, 'format', 'kind', 'at', 'served', 'line', 'meter'))
  if stored_format and stored_format ~= FORMAT then
    conflict('format ' .. stored_format .. ', where this version reads ' .. FORMAT)
  elseif not (stored_format and kind) then
    if redis.call('EXISTS', its_key) == 1 then conflict('a hash that is not a quota') end
  elseif kind ~= KIND then
    conflict('a ' .. kind .. ', not a ' .. KIND)
  end
  stored_at, served = (stored_at or clock) + 0, (served or 0) + 0
  -- Time stands still while the clock is behind a reading that it has given.
  key, now, hold = its_key, max(clock, stored_at), its_hold

  -- The other instances that wait, in order, and our place among them. One that has missed its turn loses its place.
  local line, place = {}, nil
  if stored_line ~= '' then
    for id, cost, its_most, lapses in string.gmatch(stored_line or '', '(%x+) (%d+) (%d+) (%d+);') do
      local turn = { id = id, cost = tonumber(cost), most = tonumber(its_most), lapses = tonumber(lapses) }
      if turn.lapses >= now then
        if id == instance then place = #line + 1 else line[#line + 1] = turn end
      end
    end
  end
  local waited = place ~= nil
  place = place or #line + 1

  -- Undoing a grant is exact only while no other has followed it. It also happens once, should this call run twice.
  local returned = 0
  if unused > 0 then
    local last_call, last_tokens = unpack(redis.call('HMGET', key, 'call', 'tokens'))
    if last_call == instance .. ':' .. text(unused_serial) then returned = min(unused, last_tokens) end
  end

  local free = open(stored_meter, stored_at, waited or #line > 0 or now <= served + slack, returned)
  local others = claimed(line, #line)
  -- A turn is one request. Past that, an instance takes only what nobody has claimed, and only its even share.
  local spare = min(free - others, ceil(free / (#line + 1)))
  local granted, next_cost, cost, count = 0
  for run = 1, waiting_runs do
    cost, count, cursor = struct.unpack('<dd', ask, cursor)
    if run == 1 then spare = cost <= free - claimed(line, place - 1) and max(spare, cost) or 0 end
    local fit = next_cost and 0 or min(count, floor((spare - granted) / cost))
    granted, unserved = granted + fit * cost, unserved + (count - fit) * cost
    if fit < count then next_cost = next_cost or cost end
  end
  if granted > 0 then
    place = #line + 1
    if waited then served = now end
  end

  local taken, tries = granted, {}
  while cursor <= #ask do
    cost, count, cursor = struct.unpack('<dd', ask, cursor)
    local fit = unserved > 0 and 0 or max(min(count, floor((free - taken - others) / cost)), 0)
    taken = taken + fit * cost
    tries[#tries + 1] = struct.pack('<dd', fit, fit < count and wait_for(others + unserved + cost, taken) or 0)
  end

  local turn_in = 0
  if next_cost then
    -- A long wait is taken in steps. So a place is given up soon after its instance dies, and one behind moves up.
    local wait = wait_for(claimed(line, place - 1) + next_cost, taken)
    turn_in = min(wait, max(SECOND, ceil(wait / 4)))
    local lapses = clock + turn_in + hold + PATIENCE
    table.insert(line, place, { id = instance, cost = next_cost, most = most, lapses = lapses })
  end

  local meter, needed_until = save(taken)
  local at = now == clock and clock_text or text(now)
  if taken > 0 or returned > 0 then
    redis.call('HSET', key, 'at', at, 'meter', meter, 'call', taken > 0 and call or '', 'tokens', text(taken))
  else
    redis.call('HSET', key, 'at', at, 'meter', meter)
  end
  if stored_line ~= '' or #line > 0 then
    for index, turn in ipairs(line) do
      needed_until = max(needed_until, turn.lapses)
      line[index] = format('%s %.0f %.0f %.0f;', turn.id, turn.cost, turn.most, turn.lapses)
    end
    redis.call('HSET', key, 'format', FORMAT, 'kind', KIND, 'served', text(served), 'line', table.concat(line))
  end
  redis.call('PEXPIREAT', key, text(ceil((max(needed_until, now) + SECOND) / 1000)))
  return '=' .. struct.pack('<dd', granted, turn_in) .. table.concat(tries)
end

if #KEYS == 1 then return decide(KEYS[1], ARGV[ASKS + 1]) end

-- One key's error must not cost the others their replies. It learns what is wrong by calling alone.
for index = 1, #KEYS do
  if not replies[index] then
    local succeeded, reply = pcall(decide, KEYS[index], ARGV[ASKS + index])
    replies[index] = succeeded and reply or '-'
  end
end
return table.concat(replies)
