/* splice.native._arrays: the two loops of Model.run. For a small model, running them in the
 * interpreter would cost several times the inference. */
#include <Python.h>
#include <stdbool.h>
#include <string.h>

static PyObject *dtype_name;
static PyObject *copy_name;

static bool same_dtype(PyObject *first, PyObject *second) {
    PyObject *a = PyObject_GetAttr(first, dtype_name);
    PyObject *b = a ? PyObject_GetAttr(second, dtype_name) : NULL;
    const bool same = a && a == b;
    Py_XDECREF(a);
    Py_XDECREF(b);
    return same;
}

static bool copy_if_alike(PyObject *target, PyObject *value) {
    Py_buffer to;
    Py_buffer from;
    if (Py_TYPE(value) != Py_TYPE(target) || !same_dtype(target, value) ||
        PyObject_GetBuffer(value, &from, PyBUF_ND) != 0) {
        return false;
    }
    bool alike = PyObject_GetBuffer(target, &to, PyBUF_ND | PyBUF_WRITABLE) == 0;
    if (alike) {
        alike =
            to.ndim == from.ndim &&
            (to.ndim == 0 || memcmp(to.shape, from.shape, (size_t)to.ndim * sizeof *to.shape) == 0);
        if (alike && to.len > 0) {
            memmove(to.buf, from.buf, (size_t)to.len);
        }
        PyBuffer_Release(&to);
    }
    PyBuffer_Release(&from);
    return alike;
}

static PyObject *copy_in(PyObject *module, PyObject *const *arguments, Py_ssize_t count) {
    (void)module;
    if (count != 2 || !PyTuple_Check(arguments[0]) || !PyTuple_Check(arguments[1])) {
        return PyErr_Format(PyExc_TypeError, "copy_in takes two tuples");
    }
    bool done = PyTuple_Size(arguments[0]) == PyTuple_Size(arguments[1]);
    for (Py_ssize_t i = 0; done && i < PyTuple_Size(arguments[0]); i++) {
        done = copy_if_alike(PyTuple_GetItem(arguments[0], i), PyTuple_GetItem(arguments[1], i));
    }
    PyErr_Clear(); /* The caller's slower path converts the values, or says what is wrong. */
    return PyBool_FromLong(done);
}

static PyObject *copy_out(PyObject *module, PyObject *arrays) {
    (void)module;
    if (!PyTuple_Check(arrays)) {
        return PyErr_Format(PyExc_TypeError, "copy_out takes a tuple");
    }
    PyObject *copies = PyList_New(PyTuple_Size(arrays));
    for (Py_ssize_t i = 0; copies && i < PyTuple_Size(arrays); i++) {
        PyObject *copy = PyObject_CallMethodObjArgs(PyTuple_GetItem(arrays, i), copy_name, NULL);
        if (copy) {
            (void)PyList_SetItem(copies, i, copy);
        } else {
            Py_CLEAR(copies);
        }
    }
    return copies;
}

static PyMethodDef functions[] = {
    {"copy_in", (PyCFunction)(void (*)(void))copy_in, METH_FASTCALL,
     "Copies each value to its target, and returns True, if all are contiguous arrays just like "
     "their targets."},
    {"copy_out", copy_out, METH_O, "A list with a copy of each array."},
    {NULL, NULL, 0, NULL},
};

PyMODINIT_FUNC PyInit__arrays(void) {
    static PyModuleDef module = {PyModuleDef_HEAD_INIT, .m_name = "_arrays", .m_size = -1,
                                 .m_methods = functions};
    dtype_name = PyUnicode_InternFromString("dtype");
    copy_name = PyUnicode_InternFromString("copy");
    return dtype_name && copy_name ? PyModule_Create(&module) : NULL;
}
