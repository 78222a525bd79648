import java.io.IOException;
import java.io.UncheckedIOException;
import java.lang.reflect.Field;
import java.lang.reflect.InvocationTargetException;
import java.lang.reflect.Method;
import java.lang.reflect.Proxy;
import java.nio.file.Files;
import java.nio.file.Paths;
import java.util.Collections;
import java.util.LinkedHashSet;
import java.util.List;
import java.util.Set;
import javax.inject.Inject;
import javax.inject.Named;
import javax.inject.Singleton;
import org.apache.maven.AbstractMavenLifecycleParticipant;
import org.apache.maven.MavenExecutionException;
import org.apache.maven.artifact.Artifact;
import org.apache.maven.execution.MavenSession;
import org.apache.maven.lifecycle.internal.MojoExecutor;
import org.apache.maven.model.Repository;
import org.apache.maven.plugin.BuildPluginManager;
import org.apache.maven.plugin.MojoExecution;
import org.apache.maven.plugin.descriptor.PluginDescriptor;
import org.apache.maven.project.DefaultDependencyResolutionRequest;
import org.apache.maven.project.DependencyResolutionException;
import org.apache.maven.project.MavenProject;
import org.apache.maven.project.ProjectDependenciesResolver;
import org.codehaus.plexus.util.xml.Xpp3Dom;
import org.eclipse.aether.graph.DependencyNode;

/**
 * A Maven extension that writes the record of a build, and lets the build go on after a plug-in has failed, so that
 * one failure hides no later plug-in. The record's format is described in record.rs.
 */
@Named("build-recorder")
@Singleton
public final class BuildRecorder extends AbstractMavenLifecycleParticipant {
    private static final String RECORD = System.getProperty("recorder.file");
    /** If it is set, test runners start this program in the place of a JVM, once they have fetched what they need. */
    private static final String IDLE_JVM = System.getProperty("recorder.idleJvm");

    private final MojoExecutor executor;
    private final ProjectDependenciesResolver resolver;
    private final Set<String> lines = Collections.synchronizedSet(new LinkedHashSet<>());
    private final Set<Throwable> passedOver = Collections.synchronizedSet(new LinkedHashSet<>());

    @Inject
    public BuildRecorder(MojoExecutor executor, ProjectDependenciesResolver resolver) {
        this.executor = executor;
        this.resolver = resolver;
    }

    @Override
    public void afterProjectsRead(MavenSession session) throws MavenExecutionException {
        // Maven has no public way to catch a plug-in's failure.
        try {
            Field field = MojoExecutor.class.getDeclaredField("pluginManager");
            field.setAccessible(true);
            Object manager = field.get(executor);
            field.set(executor, Proxy.newProxyInstance(
                    BuildPluginManager.class.getClassLoader(),
                    new Class<?>[] {BuildPluginManager.class},
                    (proxy, method, arguments) -> intercept(manager, method, arguments)));
        } catch (ReflectiveOperationException error) {
            throw new MavenExecutionException("This version of Maven is not supported", error);
        }
    }

    @Override
    public void afterSessionEnd(MavenSession session) {
        for (Throwable error : session.getResult().getExceptions()) {
            record(isMissing(error) ? "missing" : "stopped", String.valueOf(error.getMessage()));
        }
        if (session.getProjects() != null) {
            for (MavenProject project : session.getProjects()) {
                recordProject(session, project);
            }
        }
        passedOver.forEach(session.getResult()::addException);
        try {
            Files.write(Paths.get(RECORD), lines);
        } catch (IOException error) {
            throw new UncheckedIOException(error);
        }
    }

    private Object intercept(Object manager, Method method, Object[] arguments) throws Throwable {
        MojoExecution execution = method.getName().equals("executeMojo") ? (MojoExecution) arguments[1] : null;
        boolean isIdle = execution != null && IDLE_JVM != null && runsTests(execution);
        if (isIdle) {
            // The build is told to skip tests, for the sake of other plug-ins that run them.
            configure(execution, "skipTests", "false");
            configure(execution, "jvm", IDLE_JVM);
            configure(execution, "forkCount", "1");
            configure(execution, "forkMode", "once");
            configure(execution, "reuseForks", "true");
        }
        try {
            return method.invoke(manager, arguments);
        } catch (InvocationTargetException thrown) {
            Throwable error = thrown.getCause();
            if (execution == null) {
                throw error;
            }
            if (isMissing(error)) {
                record("missing", String.valueOf(error.getMessage()));
            }
            // The failure of any other plug-in has been reported for the build, and says nothing of the tests.
            boolean isPartOfTests = runsTests(execution) || execution.getArtifactId().equals("maven-compiler-plugin");
            if (IDLE_JVM == null ? isPartOfTests : !isIdle) {
                passedOver.add(error);
            }
            return null;
        } finally {
            if (execution != null) {
                recordPlugin(execution.getMojoDescriptor().getPluginDescriptor());
            }
        }
    }

    private static boolean runsTests(MojoExecution execution) {
        String plugin = execution.getGroupId() + ":" + execution.getArtifactId();
        return plugin.matches("org\\.apache\\.maven\\.plugins:maven-(surefire|failsafe)-plugin");
    }

    private static void configure(MojoExecution execution, String name, String value) {
        if (execution.getMojoDescriptor().getParameterMap().containsKey(name)) {
            Xpp3Dom configuration = new Xpp3Dom("configuration");
            Xpp3Dom setting = new Xpp3Dom(name);
            setting.setValue(value);
            configuration.addChild(setting);
            execution.setConfiguration(Xpp3Dom.mergeXpp3Dom(configuration, execution.getConfiguration()));
        }
    }

    private static boolean isMissing(Throwable error) {
        for (Throwable cause = error; cause != null; cause = cause.getCause()) {
            if (cause.getClass().getName().matches("org\\.eclipse\\.aether\\.(resolution|collection)\\..*")) {
                return true;
            }
        }
        return false;
    }

    private void recordPlugin(PluginDescriptor plugin) {
        String id = plugin.getId();
        record("plugin", id);
        if (plugin.getArtifacts() == null) {
            return;
        }
        for (Artifact artifact : plugin.getArtifacts()) {
            List<String> trail = artifact.getDependencyTrail();
            String needed = artifact.getGroupId() + ":" + artifact.getArtifactId() + ":" + artifact.getBaseVersion();
            // Each step of a trail is group:artifact:type[:classifier]:version.
            boolean isIndirect = trail != null && trail.size() > 1;
            String user = isIndirect ? trail.get(trail.size() - 2).replaceFirst("^([^:]*:[^:]*):.*:", "$1:") : id;
            record("needs", user, needed);
        }
    }

    private void recordProject(MavenSession session, MavenProject project) {
        String folder = String.valueOf(project.getBasedir());
        record("module", project.getGroupId() + ":" + project.getArtifactId() + ":" + project.getVersion(), folder);
        recordRepositories(project.getOriginalModel().getRepositories());
        recordRepositories(project.getOriginalModel().getPluginRepositories());
        DependencyNode root;
        try {
            root = resolver.resolve(new DefaultDependencyResolutionRequest(project, session.getRepositorySession()))
                    .getDependencyGraph();
        } catch (DependencyResolutionException error) {
            record("missing", error.getMessage());
            root = error.getResult().getDependencyGraph();
        }
        if (root != null) {
            for (DependencyNode direct : root.getChildren()) {
                record(direct.getDependency().getScope().equals("test") ? "test" : "main", idOf(direct));
                recordNeeds(direct);
            }
        }
    }

    private void recordRepositories(List<Repository> repositories) {
        for (Repository repository : repositories) {
            if (repository.getReleases() == null || repository.getReleases().isEnabled()) {
                record("repository", String.valueOf(repository.getUrl()));
            }
        }
    }

    private void recordNeeds(DependencyNode node) {
        for (DependencyNode child : node.getChildren()) {
            record("needs", idOf(node), idOf(child));
            recordNeeds(child);
        }
    }

    private static String idOf(DependencyNode node) {
        org.eclipse.aether.artifact.Artifact artifact = node.getArtifact();
        return artifact.getGroupId() + ":" + artifact.getArtifactId() + ":" + artifact.getBaseVersion();
    }

    private void record(String kind, String... fields) {
        StringBuilder line = new StringBuilder(kind);
        for (String field : fields) {
            line.append('\t').append(field.replaceAll("\\s", " "));
        }
        lines.add(line.toString());
    }
}
