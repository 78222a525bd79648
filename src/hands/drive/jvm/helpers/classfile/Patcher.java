import java.lang.classfile.ClassFile;
import java.lang.classfile.ClassTransform;
import java.lang.classfile.CodeBuilder;
import java.lang.classfile.CodeElement;
import java.lang.classfile.CodeTransform;
import java.lang.constant.ClassDesc;
import java.lang.constant.ConstantDescs;
import java.lang.instrument.Instrumentation;
import java.util.Set;

/** Rewrites classes with the class-file API of JDK 24 and later. */
final class Patcher implements CodeTransform {
    private Patcher() {}

    static void prepare(Instrumentation instrumentation) {
        // The API is public, so no module has to be opened.
    }

    static byte[] callNoteFirst(byte[] bytes, Set<String> methods) {
        ClassTransform transform = ClassTransform.transformingMethodBodies(
                method -> methods.contains(method.methodName().stringValue()), new Patcher());
        return ClassFile.of().transformClass(ClassFile.of().parse(bytes), transform);
    }

    @Override
    public void atStart(CodeBuilder code) {
        code.invokestatic(ClassDesc.of("Callers"), "note", ConstantDescs.MTD_void);
    }

    @Override
    public void accept(CodeBuilder code, CodeElement element) {
        code.with(element);
    }
}
