// Prints, as the JSON of a pystack.Layout, what the headers of one CPython say.
#define Py_BUILD_CORE 1
#include <Python.h>
#include <frameobject.h>
#include <stddef.h>

#include "internal/pycore_interp.h"
#include "internal/pycore_runtime.h"
#if PY_MINOR_VERSION >= 11
#include "internal/pycore_frame.h"
#endif

#define FIELD(name, type, member) printf("\"" #name "\": %zu,\n", offsetof(type, member))
#define ENTRY(name, member) FIELD(name, _PyRuntimeState, debug_offsets.member)

int main(void) {
    printf("{\n");
#if PY_MINOR_VERSION >= 13
    ENTRY(FirstInterpreter, runtime_state.interpreters_head);
    ENTRY(NextInterpreter, interpreter_state.next);
    ENTRY(FirstThread, interpreter_state.threads_head);
    ENTRY(NextThread, thread_state.next);
    ENTRY(ThreadID, thread_state.native_thread_id);
    ENTRY(CurrentFrame, thread_state.current_frame);
    ENTRY(Previous, interpreter_frame.previous);
    ENTRY(Code, interpreter_frame.executable);
    ENTRY(Instruction, interpreter_frame.instr_ptr);
    ENTRY(Owner, interpreter_frame.owner);
    ENTRY(Type, pyobject.ob_type);
    ENTRY(File, code_object.filename);
    ENTRY(Name, code_object.name);
    ENTRY(FirstLine, code_object.firstlineno);
    ENTRY(LineTable, code_object.linetable);
    ENTRY(Bytecode, code_object.co_code_adaptive);
    ENTRY(BytesLength, bytes_object.ob_size);
    ENTRY(BytesData, bytes_object.ob_sval);
    ENTRY(TextLength, unicode_object.length);
    ENTRY(TextState, unicode_object.state);
    ENTRY(TextData, unicode_object.asciiobject_size);
#if PY_MINOR_VERSION >= 14
    ENTRY(CopyIndex, interpreter_frame.tlbc_index);
    ENTRY(Copies, code_object.co_tlbc);
#endif
#else
    FIELD(FirstInterpreter, _PyRuntimeState, interpreters.head);
    FIELD(NextInterpreter, PyInterpreterState, next);
    FIELD(NextThread, PyThreadState, next);
    FIELD(Type, PyObject, ob_type);
    FIELD(File, PyCodeObject, co_filename);
    FIELD(Name, PyCodeObject, co_name);
    FIELD(FirstLine, PyCodeObject, co_firstlineno);
    FIELD(LineTable, PyCodeObject, co_linetable);
    FIELD(BytesLength, PyBytesObject, ob_base.ob_size);
    FIELD(BytesData, PyBytesObject, ob_sval);
    FIELD(TextLength, PyASCIIObject, length);
    FIELD(TextState, PyASCIIObject, state);
    printf("\"TextData\": %zu,\n", sizeof(PyASCIIObject));
#if PY_MINOR_VERSION == 10
    FIELD(FirstThread, PyInterpreterState, tstate_head);
    FIELD(ThreadID, PyThreadState, thread_id);
    FIELD(CurrentFrame, PyThreadState, frame);
    FIELD(Previous, PyFrameObject, f_back);
    FIELD(Code, PyFrameObject, f_code);
    FIELD(Instruction, PyFrameObject, f_lasti);
    FIELD(Owner, PyFrameObject, f_state);
#else
    FIELD(FirstThread, PyInterpreterState, threads.head);
    FIELD(ThreadID, PyThreadState, native_thread_id);
    FIELD(CFrame, PyThreadState, cframe);
    FIELD(CurrentFrame, _PyCFrame, current_frame);
    FIELD(Previous, _PyInterpreterFrame, previous);
    FIELD(Code, _PyInterpreterFrame, f_code);
    FIELD(Instruction, _PyInterpreterFrame, prev_instr);
    FIELD(Owner, _PyInterpreterFrame, owner);
    FIELD(Bytecode, PyCodeObject, co_code_adaptive);
#endif
#if PY_MINOR_VERSION == 11
    FIELD(IsEntry, _PyInterpreterFrame, is_entry);
#endif
#endif
    printf("\"WideTextGap\": %zu\n}\n", sizeof(PyCompactUnicodeObject) - sizeof(PyASCIIObject));
    return 0;
}
