<?php

/*
 * Loads Composer's packages one at a time. Composer's own autoloader would include the files of all of them at once.
 *
 *   VENDOR include FILE...   includes the files that a package has the autoloader include
 *   VENDOR load PLAN         loads packages in turn; each line has a package's folder, and then those files
 */

declare(strict_types=1);

namespace Loader;

/** The tracer sees the attempt. There is no such file. */
function mark(string $path): void
{
    @fopen(str_replace("\0", '', $path), 'r');
}

/** In a function of its own, so that the file sees no variable of ours. */
function includeOnce(): void
{
    require_once func_get_arg(0);
}

/** @return ?string the error, if there was one */
function attempt(string $file): ?string
{
    try {
        includeOnce($file);
        return null;
    } catch (\Throwable $error) {
        return substr((string) strtok($error->getMessage(), "\n"), 0, 200);
    }
}

/** @param array<string, string> $classes */
function loadAll(string $plan, array $classes): void
{
    $turns = file($plan, FILE_IGNORE_NEW_LINES) ?: [];
    $markers = array_shift($turns);
    foreach ($turns as $turn => $line) {
        mark($markers . $turn);
        $files = explode("\t", $line);
        $folder = array_shift($files) . '/';
        $errors = array_map(__NAMESPACE__ . '\attempt', $files);
        foreach ($classes as $class => $file) {
            // A polyfill has files for classes that this PHP has built in.
            $isDeclared = class_exists($class, false) || interface_exists($class, false) || trait_exists($class, false);
            if (strpos($file, $folder) === 0) {
                $errors[] = $isDeclared ? null : attempt($file);
            }
        }
        if ($errors !== [] && !in_array(null, $errors, true)) {
            mark("{$markers}failed/{$turn}/{$errors[0]}");
        }
    }
    mark($markers . count($turns));
}

/** @param list<string> $arguments */
function main(array $arguments): void
{
    [, $vendor, $command] = $arguments;
    $classes = array_filter(array_map('realpath', require "{$vendor}/composer/autoload_classmap.php"));
    spl_autoload_register(static function (string $class) use ($classes): void {
        if (isset($classes[$class])) {
            includeOnce($classes[$class]);
        }
    });
    if ($command === 'load') {
        loadAll($arguments[3], $classes);
        return;
    }
    $errors = array_filter(array_map(__NAMESPACE__ . '\attempt', array_slice($arguments, 3)));
    fwrite(STDERR, implode("\n", $errors));
    exit($errors === [] ? 0 : 1);
}

main($argv);
