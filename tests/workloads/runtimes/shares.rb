# Spends 20%, 30% and 50% of its CPU time in three methods: shares.rb SECONDS [wait]. The last is called from C.
def now
  Process.clock_gettime(Process::CLOCK_THREAD_CPUTIME_ID)
end

def burn(seconds)
  finish = now + seconds
  while now < finish
    i = 0
    i += 1 + (7**40 & 0) while i < 200 # the hot line
  end
end

def small(unit)
  burn(2 * unit)
end

def medium(unit)
  burn(3 * unit)
end

def large(unit)
  burn(5 * unit)
  0
end

puts "ready"
$stdout.flush
$stdin.gets if ARGV[1]
unit = ARGV[0].to_f / 100
10.times do
  small(unit)
  medium(unit)
  [unit].sort_by { |each| large(each) }
end
