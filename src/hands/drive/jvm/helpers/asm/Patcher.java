import java.lang.instrument.Instrumentation;
import java.util.Map;
import java.util.Set;
import jdk.internal.org.objectweb.asm.ClassReader;
import jdk.internal.org.objectweb.asm.ClassWriter;
import jdk.internal.org.objectweb.asm.Opcodes;
import jdk.internal.org.objectweb.asm.tree.ClassNode;
import jdk.internal.org.objectweb.asm.tree.MethodInsnNode;
import jdk.internal.org.objectweb.asm.tree.MethodNode;

/** Rewrites classes with the copy of ASM that JDK 11 to 23 have inside them. */
final class Patcher {
    private Patcher() {}

    static void prepare(Instrumentation instrumentation) {
        Set<Module> own = Set.of(Patcher.class.getModule());
        Map<String, Set<Module>> exports =
                Map.of("jdk.internal.org.objectweb.asm", own, "jdk.internal.org.objectweb.asm.tree", own);
        instrumentation.redefineModule(Object.class.getModule(), Set.of(), exports, Map.of(), Set.of(), Map.of());
    }

    static byte[] callNoteFirst(byte[] bytes, Set<String> methods) {
        ClassNode type = new ClassNode();
        new ClassReader(bytes).accept(type, 0);
        for (MethodNode method : type.methods) {
            if (methods.contains(method.name) && method.instructions.size() > 0) {
                method.instructions.insert(new MethodInsnNode(Opcodes.INVOKESTATIC, "Callers", "note", "()V", false));
            }
        }
        ClassWriter writer = new ClassWriter(0);
        type.accept(writer);
        return writer.toByteArray();
    }
}
