# frozen_string_literal: true

# The parts of an install that RubyGems does in one go, so that each can be watched by itself.
#
#   unpack HOME FILE...   installs gems and runs none of their code; prints a line for each fact: file, kind and path
#   build SPECIFICATION   builds one gem's native extensions
#   require PLAN          loads gems in turn

# How long the threads that a gem has started may go on, in seconds.
WAIT = 1

# @param home [String]
# @param files [Array<String>]
# @return [Boolean] whether all were installed
def unpack(home, files)
  require "rubygems/installer"
  inert = Class.new(Gem::Installer) do
    def build_extensions; end
    def generate_plugins; end
    def load_plugin; end
  end
  Gem::DefaultUserInteraction.ui = Gem::SilentUI.new
  files.map { |file| unpack_one(inert, home, file) }.all?
end

# @param inert [Class]
# @param home [String]
# @param file [String]
# @return [Boolean]
def unpack_one(inert, home, file)
  installer = inert.at(file, install_dir: home, force: true, wrappers: true, env_shebang: true)
  # A gem that claims another's name would replace that one's files.
  raise "it calls itself #{installer.spec.full_name}" unless "#{installer.spec.full_name}.gem" == file

  installer.install
  spec = installer.spec
  spec.loaded_from = installer.spec_file
  facts = spec.full_require_paths.map { |path| ["library", path] }
  facts += spec.matches_for_glob("rubygems_plugin.rb").map { |path| ["plugin", path] }
  facts << ["extensions", installer.spec_file] unless spec.extensions.empty?
  facts.each { |kind, path| puts [file, kind, path.tr("\t\n", "  ")].join("\t") }
  true
rescue StandardError => e
  warn "#{file}: #{e.message}"
  false
end

# @param specification [String]
# @return [void]
def build(specification)
  require "rubygems/ext"
  Gem::Ext::Builder.new(Gem::Specification.load(specification)).build_extensions
end

# The tracer sees the attempt. There is no such file.
# @param path [String]
# @return [void]
def mark(path)
  File.open(path).close
rescue SystemCallError, ArgumentError
  nil
end

# @param file [String]
# @return [String, nil] the error, if there was one
def try_to_require(file)
  require file
  nil
rescue Exception => e # rubocop:disable Lint/RescueException -- a gem may also exit, or have a syntax error
  "#{e.class}: #{e.message}".lines.first.to_s.scrub.strip[0, 200]
end

# @param plan [String]
# @return [void]
def require_all(plan)
  markers, *turns = File.readlines(plan, chomp: true)
  ARGV.clear
  turns.each_with_index do |line, turn|
    mark("#{markers}#{turn}")
    errors = line.split("\t").map { |file| try_to_require(file) }
    mark("#{markers}failed/#{turn}/#{errors.first}") if errors.all?
  end
  mark("#{markers}#{turns.size}")
  deadline = Process.clock_gettime(Process::CLOCK_MONOTONIC) + WAIT
  sleep 0.02 while Thread.list.size > 1 && Process.clock_gettime(Process::CLOCK_MONOTONIC) < deadline
end

command, first, *rest = ARGV
case command
when "unpack" then exit unpack(first, rest)
when "build" then build(first)
when "require" then require_all(first)
end
