/* The native twin of _scanner.py: the same names, and the same results on any input.
 * That file has the documentation. `make fuzz-twins` holds the two together. */

#define PY_SSIZE_T_CLEAN
#include <Python.h>
#include <structmember.h>

#define MOST_RETRY_DIGITS 640
#define MOST_KEPT_CAPACITY 4096 /* a larger buffer is freed once it is empty */

enum { FIRST_LINE, OPEN, CLOSED, TOO_LARGE, FAILED };

typedef struct {
    char *bytes;
    Py_ssize_t size, capacity;
} Buffer;

typedef struct {
    PyObject_HEAD
    PyObject *last_event_id, *retry, *event, *id;
    PyObject *bound, *messages_type; /* its module's */
    PyObject *queue; /* a list, whose items before `taken` are None */
    Py_ssize_t taken, max_size, size;
    Buffer line, data;
    int state, per_line, after_cr;
    int busy; /* making an item can run Python code, which must not move the buffers */
} Scanner;

typedef struct {
    PyObject_HEAD
    Scanner *scanner; /* NULL once exhausted */
} Messages;

/* Each interpreter has a module of its own, with its own classes, so nothing here is static. */
typedef struct {
    PyObject *scanner_type, *messages_type;
    PyObject *bound; /* the tuple of arguments to bind() */
} State;

enum { MESSAGE, DATA, EVENT, ID, DEFAULT_EVENT, COMMENT, UNKNOWN_LINE, AS_BYTES, ERROR, BOUND };
#define GET(name) PyTuple_GET_ITEM(self->bound, name)
#define NEW_EMPTY PyUnicode_New(0, 0) /* a singleton, so it cannot fail */

/* Buffers */

static int extend(Buffer *buffer, const char *bytes, Py_ssize_t size) {
    Py_ssize_t needed = buffer->size + size;
    if (needed > buffer->capacity) {
        size_t capacity = (size_t)needed + needed / 8 + 64;
        char *moved = PyMem_Realloc(buffer->bytes, capacity);
        if (!moved) return PyErr_NoMemory(), -1;
        buffer->bytes = moved;
        buffer->capacity = (Py_ssize_t)capacity;
    }
    if (size) memcpy(buffer->bytes + buffer->size, bytes, size);
    buffer->size = needed;
    return 0;
}

static void clear(Buffer *buffer) {
    buffer->size = 0;
    if (buffer->capacity > MOST_KEPT_CAPACITY) {
        PyMem_Free(buffer->bytes);
        *buffer = (Buffer){0};
    }
}

/* Lines. Each of these returns -1 with an exception set. */

static PyObject *decode(const char *bytes, Py_ssize_t size) {
    return PyUnicode_DecodeUTF8(bytes, size, "replace");
}

/* This and `replace` take over the reference to `value`, which is NULL after a failure. */
static int enqueue(Scanner *self, PyObject *value) {
    int result = value ? PyList_Append(self->queue, value) : -1;
    Py_XDECREF(value);
    return result;
}

static int replace(PyObject **field, PyObject *value) {
    if (!value) return -1;
    Py_XSETREF(*field, value);
    return 0;
}

static PyObject *take_frame(Scanner *self) {
    PyObject *data = self->data.size ? decode(self->data.bytes, self->data.size - 1)
                                     : Py_NewRef(Py_None);
    PyObject *frame = data ? PyTuple_Pack(3, data, self->event, self->id) : NULL;
    Py_XDECREF(data);
    return frame;
}

static int enqueue_if_set(Scanner *self, PyObject *field) {
    int is_set = PyObject_IsTrue(field);
    return is_set > 0 ? PyList_Append(self->queue, field) : is_set;
}

static int dispatch(Scanner *self) {
    replace(&self->last_event_id, Py_NewRef(self->id));
    int result = 0;
    if (self->data.size) result = enqueue(self, take_frame(self));
    else if (self->size && (enqueue_if_set(self, self->event) || enqueue_if_set(self, self->id)))
        result = -1;
    clear(&self->data);
    replace(&self->event, NEW_EMPTY);
    self->size = 0;
    return result;
}

static int read_retry(Scanner *self, const char *value, Py_ssize_t size) {
    char digits[MOST_RETRY_DIGITS + 1];
    for (Py_ssize_t i = 0; i < size; i++)
        if (value[i] < '0' || value[i] > '9') return 0;
    while (size > 1 && *value == '0') value++, size--;
    if (size == 0 || size > MOST_RETRY_DIGITS) return 0;
    memcpy(digits, value, size);
    digits[size] = '\0';
    return replace(&self->retry, PyLong_FromString(digits, NULL, 10));
}

static int enqueue_line(Scanner *self, PyObject *kind, const char *bytes, Py_ssize_t size) {
    PyObject *text = decode(bytes, size);
    int result = text ? enqueue(self, PyObject_CallOneArg(kind, text)) : -1;
    Py_XDECREF(text);
    return result;
}

static int read_line(Scanner *self, const char *line, Py_ssize_t size) {
    if (self->state == FIRST_LINE) {
        self->state = OPEN;
        if (size >= 3 && memcmp(line, "\xef\xbb\xbf", 3) == 0) line += 3, size -= 3;
    }
    if (size == 0) return dispatch(self);

    const char *end = line + size, *colon = memchr(line, ':', size);
    const char *value = colon ? colon + 1 : end;
    if (value < end && *value == ' ') value++;
    Py_ssize_t name_size = (colon ? colon : end) - line, value_size = end - value;
#define NAMED(name) (name_size == sizeof(name) - 1 && memcmp(line, name, sizeof(name) - 1) == 0)

    if (NAMED("data")) {
        self->size += size + 1;
        if (extend(&self->data, value, value_size) < 0 || extend(&self->data, "\n", 1) < 0)
            return -1;
        return self->per_line ? dispatch(self) : 0;
    }
    if (NAMED("event")) {
        self->size += size + 1;
        return replace(&self->event, decode(value, value_size));
    }
    if (NAMED("id")) {
        self->size += size + 1;
        return memchr(value, 0, value_size) ? 0 : replace(&self->id, decode(value, value_size));
    }
    if (NAMED("retry")) return read_retry(self, value, value_size);
    if (name_size == 0) return enqueue_line(self, GET(COMMENT), value, value_size);
    return enqueue_line(self, GET(UNKNOWN_LINE), line, size);
}

static int read_held_line(Scanner *self) {
    int result = read_line(self, self->line.bytes, self->line.size);
    clear(&self->line);
    return result;
}

static const char *find(const char *start, const char *end, char byte) {
    const char *found = memchr(start, byte, end - start);
    return found ? found : end;
}

static int read_chunk(Scanner *self, const char *start, const char *end) {
    const char *cr = find(start, end, '\r'), *lf = find(start, end, '\n');
    while (start < end) {
        int skips = self->after_cr && *start == '\n';
        self->after_cr = 0;
        if (skips && ++start == end) break;
        if (cr < start) cr = find(start, end, '\r');
        if (lf < start) lf = find(start, end, '\n');
        const char *stop = cr < lf ? cr : lf;

        if (self->line.size + (stop - start) > self->max_size - self->size) {
            self->state = TOO_LARGE;
            clear(&self->line);
            clear(&self->data);
            return 0;
        }
        if (stop == end) return extend(&self->line, start, stop - start);
        if (self->line.size == 0 ? read_line(self, start, stop - start)
                                 : extend(&self->line, start, stop - start) || read_held_line(self))
            return -1;
        self->after_cr = *stop == '\r';
        start = stop + 1;
    }
    return 0;
}

/* The scanner */

static PyObject *fail(Scanner *self) {
    self->state = FAILED;
    PyObject *error = PyObject_CallFunction(GET(ERROR), "n", self->max_size);
    if (error) PyErr_SetObject((PyObject *)Py_TYPE(error), error);
    Py_XDECREF(error);
    return NULL;
}

static int check_idle(Scanner *self) {
    if (self->busy) PyErr_SetString(PyExc_RuntimeError, "the parser is already being fed");
    return -self->busy;
}

static Scanner *as_scanner(PyObject *module, PyObject *object) {
    PyTypeObject *type = (PyTypeObject *)((State *)PyModule_GetState(module))->scanner_type;
    if (type && PyObject_TypeCheck(object, type)) return (Scanner *)object;
    return (Scanner *)PyErr_Format(PyExc_TypeError, "expected a Scanner");
}

static int feed(Scanner *self, PyObject *chunk) {
    chunk = PyBytes_CheckExact(chunk) ? Py_NewRef(chunk)
                                      : PyObject_CallOneArg(GET(AS_BYTES), chunk);
    char *bytes;
    Py_ssize_t size;
    int result = -1;
    if (!chunk || PyBytes_AsStringAndSize(chunk, &bytes, &size) < 0 || check_idle(self) < 0) {
        /* The exception is set. */
    } else if (self->state == FAILED) {
        fail(self);
    } else if (self->state == CLOSED && size) {
        PyErr_SetString(PyExc_ValueError, "cannot feed a parser after close()");
    } else {
        self->busy = 1;
        result = self->state < CLOSED ? read_chunk(self, bytes, bytes + size) : 0;
        self->busy = 0;
    }
    Py_XDECREF(chunk);
    return result;
}

/* The next item. NULL with no exception set if there is none. */
static PyObject *take(Scanner *self) {
    Py_ssize_t size = PyList_GET_SIZE(self->queue);
    if (self->taken >= size) return self->state >= TOO_LARGE ? fail(self) : NULL;
    PyObject *item = PyList_GET_ITEM(self->queue, self->taken);
    PyList_SET_ITEM(self->queue, self->taken++, Py_NewRef(Py_None));
    if (self->taken == size && size <= 4) {
        /* Keep the list's memory, for the next token. */
        while (self->taken) Py_DECREF(PyList_GET_ITEM(self->queue, --self->taken));
        Py_SET_SIZE(self->queue, 0);
    } else if (self->taken == size || (self->taken > 1024 && self->taken > size / 2)) {
        if (PyList_SetSlice(self->queue, 0, self->taken, NULL) < 0) Py_CLEAR(item);
        else self->taken = 0;
    }
    return item;
}

static void Scanner_dealloc(Scanner *self);

static PyObject *Scanner_new(PyTypeObject *type, PyObject *args, PyObject *keywords) {
    PyTypeObject *ours = type; /* only that knows the module, and `type` may be a subclass */
    while (ours->tp_dealloc != (destructor)Scanner_dealloc) ours = ours->tp_base;
    State *state = PyType_GetModuleState(ours);
    if (!state) return NULL;
    if (!state->bound) return PyErr_Format(PyExc_RuntimeError, "bind() has not been called");
    Scanner *self = (Scanner *)type->tp_alloc(type, 0);
    if (!self) return NULL;
    self->bound = Py_NewRef(state->bound);
    self->messages_type = Py_NewRef(state->messages_type);
    self->event = NEW_EMPTY;
    self->id = NEW_EMPTY;
    if (!(self->queue = PyList_New(0))) Py_CLEAR(self);
    return (PyObject *)self;
}

static int Scanner_init(Scanner *self, PyObject *args, PyObject *keywords) {
    PyObject *id;
    if (check_idle(self) < 0) return -1;
    if (!PyArg_ParseTuple(args, "nOp", &self->max_size, &id, &self->per_line)) return -1;
    self->state = FIRST_LINE;
    self->size = self->taken = self->after_cr = 0;
    clear(&self->line);
    clear(&self->data);
    replace(&self->event, NEW_EMPTY);
    replace(&self->id, Py_NewRef(id));
    replace(&self->last_event_id, Py_NewRef(id));
    replace(&self->retry, Py_NewRef(Py_None));
    return PyList_SetSlice(self->queue, 0, PY_SSIZE_T_MAX, NULL);
}

static int Scanner_traverse(Scanner *self, visitproc visit, void *arg) {
    PyObject *held[] = {(PyObject *)Py_TYPE(self), self->last_event_id, self->retry, self->event,
                        self->id, self->bound, self->messages_type, self->queue};
    for (size_t i = 0; i < Py_ARRAY_LENGTH(held); i++) Py_VISIT(held[i]);
    return 0;
}

/* Only what a user can set. A cycle through the rest has a list or a class, which can break it. */
static int Scanner_clear(Scanner *self) {
    Py_CLEAR(self->last_event_id);
    Py_CLEAR(self->retry);
    replace(&self->event, NEW_EMPTY);
    return replace(&self->id, NEW_EMPTY);
}

static void Scanner_dealloc(Scanner *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->bound);
    Py_XDECREF(self->messages_type);
    Py_XDECREF(self->last_event_id);
    Py_XDECREF(self->retry);
    Py_XDECREF(self->event);
    Py_XDECREF(self->id);
    Py_XDECREF(self->queue);
    PyMem_Free(self->line.bytes);
    PyMem_Free(self->data.bytes);
    type->tp_free(self);
    Py_DECREF(type);
}

static PyObject *Scanner_feed(Scanner *self, PyObject *const *args, Py_ssize_t count,
                              PyObject *names) {
    Py_ssize_t named = names ? PyTuple_GET_SIZE(names) : 0;
    if (count + named != 1 ||
        (named && PyUnicode_CompareWithASCIIString(PyTuple_GET_ITEM(names, 0), "chunk") != 0))
        return PyErr_Format(PyExc_TypeError, "feed() takes one argument, 'chunk'");
    return feed(self, args[0]) < 0 ? NULL : Py_NewRef(Py_None);
}

static PyObject *Scanner_iter(Scanner *self) {
    Messages *messages = PyObject_GC_New(Messages, (PyTypeObject *)self->messages_type);
    if (!messages) return NULL;
    messages->scanner = (Scanner *)Py_NewRef(self);
    PyObject_GC_Track(messages);
    return (PyObject *)messages;
}

/* Its iterator */

static PyObject *message_of(Scanner *self, PyObject *frame) {
    PyTypeObject *type = (PyTypeObject *)GET(MESSAGE);
    PyObject *message = type->tp_alloc(type, 0);
    for (int field = DATA; message && field <= ID; field++) {
        PyObject *slot = GET(field), *value = PyTuple_GET_ITEM(frame, field - DATA);
        if (field == EVENT && PyUnicode_Check(value) && !PyUnicode_GET_LENGTH(value))
            value = GET(DEFAULT_EVENT);
        if (Py_TYPE(slot)->tp_descr_set(slot, message, value) < 0) Py_CLEAR(message);
    }
    return message;
}

static PyObject *Messages_next(Messages *self) {
    PyObject *item;
    while (self->scanner && (item = take(self->scanner))) {
        int is_frame = PyTuple_CheckExact(item) && PyTuple_GET_SIZE(item) == 3;
        PyObject *message = is_frame ? message_of(self->scanner, item) : NULL;
        Py_DECREF(item);
        if (is_frame) return message;
    }
    Py_CLEAR(self->scanner);
    return NULL;
}

static int Messages_traverse(Messages *self, visitproc visit, void *arg) {
    Py_VISIT(Py_TYPE(self));
    Py_VISIT(self->scanner);
    return 0;
}

static void Messages_dealloc(Messages *self) {
    PyTypeObject *type = Py_TYPE(self);
    PyObject_GC_UnTrack(self);
    Py_XDECREF(self->scanner);
    PyObject_GC_Del(self);
    Py_DECREF(type);
}

/* The module's functions */

static PyObject *py_take(PyObject *module, PyObject *scanner) {
    Scanner *self = as_scanner(module, scanner);
    PyObject *item = self ? take(self) : NULL;
    return item || PyErr_Occurred() ? item : Py_NewRef(Py_None);
}

static PyObject *py_scan(PyObject *module, PyObject *const *args, Py_ssize_t count) {
    Scanner *self = as_scanner(module, count == 2 ? args[0] : Py_None);
    if (!self || feed(self, args[1]) < 0) return NULL;
    if (self->state == TOO_LARGE && enqueue(self, Py_NewRef(Py_None)) < 0) return NULL;
    PyObject *fresh = PyList_New(0), *items = self->queue;
    if (!fresh) return NULL;
    self->queue = fresh;
    self->taken = 0;
    return items;
}

static PyObject *py_finish(PyObject *module, PyObject *scanner) {
    Scanner *self = as_scanner(module, scanner);
    if (!self || check_idle(self) < 0) return NULL;
    if (self->state >= CLOSED) Py_RETURN_NONE;
    PyObject *retry = Py_XNewRef(self->retry), *frame = NULL;
    self->per_line = 0;
    self->busy = 1;
    if (self->line.size == 0 || read_held_line(self) == 0)
        frame = self->size ? take_frame(self) : Py_NewRef(Py_None);
    clear(&self->data);
    self->busy = 0;
    self->state = CLOSED;
    Py_XSETREF(self->retry, retry);
    return frame;
}

static PyObject *py_dump(PyObject *module, PyObject *scanner) {
    Scanner *self = as_scanner(module, scanner);
    PyObject *items = self ? PyList_GetSlice(self->queue, self->taken, PY_SSIZE_T_MAX) : NULL;
    if (!items) return NULL;
    PyObject *line = PyBytes_FromStringAndSize(self->line.bytes, self->line.size);
    PyObject *data = PyBytes_FromStringAndSize(self->data.bytes, self->data.size);
    return Py_BuildValue("NNNOOnniii", items, line, data, self->event, self->id, self->size,
                         self->max_size, self->state, self->per_line, self->after_cr);
}

static PyObject *py_load(PyObject *module, PyObject *args) {
    Scanner *self, from = {0};
    PyObject *scanner;
    if (!PyArg_ParseTuple(args, "O(Oy#y#UOnnipp)", &scanner, &from.queue,
                          &from.line.bytes, &from.line.size, &from.data.bytes, &from.data.size,
                          &from.event, &from.id, &from.size, &from.max_size, &from.state,
                          &from.per_line, &from.after_cr) ||
        !(self = as_scanner(module, scanner)) || check_idle(self) < 0)
        return NULL;
    self->size = from.size, self->max_size = from.max_size, self->state = from.state;
    self->per_line = from.per_line, self->after_cr = from.after_cr;
    self->taken = self->line.size = self->data.size = 0;
    if (extend(&self->line, from.line.bytes, from.line.size) < 0 ||
        extend(&self->data, from.data.bytes, from.data.size) < 0 ||
        replace(&self->queue, PySequence_List(from.queue)) < 0)
        return NULL;
    replace(&self->event, Py_NewRef(from.event));
    replace(&self->id, Py_NewRef(from.id));
    Py_RETURN_NONE;
}

static PyObject *py_bind(PyObject *module, PyObject *args) {
    int fits = PyTuple_GET_SIZE(args) == BOUND && PyType_Check(PyTuple_GET_ITEM(args, MESSAGE));
    for (int field = DATA; fits && field <= ID; field++)
        fits = Py_TYPE(PyTuple_GET_ITEM(args, field))->tp_descr_set != NULL;
    if (!fits) return PyErr_Format(PyExc_TypeError, "bind() takes what _speedups.pyi lists");
    replace(&((State *)PyModule_GetState(module))->bound, Py_NewRef(args));
    Py_RETURN_NONE;
}

#define FUNCTION(name) (PyCFunction)(void (*)(void))(name)

#define FLAGS (Py_TPFLAGS_DEFAULT | Py_TPFLAGS_HAVE_GC | Py_TPFLAGS_IMMUTABLETYPE)

static PyType_Spec scanner_spec = {
    .name = "sse_core._speedups.Scanner",
    .basicsize = sizeof(Scanner),
    .flags = FLAGS | Py_TPFLAGS_BASETYPE,
    .slots = (PyType_Slot[]){
        {Py_tp_new, Scanner_new},
        {Py_tp_init, Scanner_init},
        {Py_tp_traverse, Scanner_traverse},
        {Py_tp_clear, Scanner_clear},
        {Py_tp_dealloc, Scanner_dealloc},
        {Py_tp_iter, Scanner_iter},
        {Py_tp_methods, (PyMethodDef[]){
            {"feed", FUNCTION(Scanner_feed), METH_FASTCALL | METH_KEYWORDS,
             "feed($self, chunk)\n--\n\nTake the next bytes. The end of the stream is `close`."},
            {0},
        }},
        {Py_tp_members, (PyMemberDef[]){
            {"last_event_id", T_OBJECT_EX, offsetof(Scanner, last_event_id)},
            {"retry", T_OBJECT_EX, offsetof(Scanner, retry)},
            {0},
        }},
        {0},
    },
};

static PyType_Spec messages_spec = {
    .name = "sse_core._speedups.Messages",
    .basicsize = sizeof(Messages),
    .flags = FLAGS | Py_TPFLAGS_DISALLOW_INSTANTIATION,
    .slots = (PyType_Slot[]){
        {Py_tp_dealloc, Messages_dealloc},
        {Py_tp_traverse, Messages_traverse},
        {Py_tp_iter, PyObject_SelfIter},
        {Py_tp_iternext, Messages_next},
        {0},
    },
};

static int module_exec(PyObject *module) {
    State *state = PyModule_GetState(module);
    if (replace(&state->scanner_type, PyType_FromModuleAndSpec(module, &scanner_spec, NULL)) < 0 ||
        replace(&state->messages_type, PyType_FromModuleAndSpec(module, &messages_spec, NULL)) < 0)
        return -1;
    return PyModule_AddType(module, (PyTypeObject *)state->scanner_type);
}

static int module_traverse(PyObject *module, visitproc visit, void *arg) {
    State *state = PyModule_GetState(module);
    Py_VISIT(state->bound);
    Py_VISIT(state->scanner_type);
    Py_VISIT(state->messages_type);
    return 0;
}

static int module_clear(PyObject *module) {
    State *state = PyModule_GetState(module);
    Py_CLEAR(state->bound);
    Py_CLEAR(state->scanner_type);
    Py_CLEAR(state->messages_type);
    return 0;
}

static void module_free(void *module) { module_clear(module); }

static PyModuleDef definition = {
    PyModuleDef_HEAD_INIT,
    .m_name = "sse_core._speedups",
    .m_size = sizeof(State),
    .m_traverse = module_traverse,
    .m_clear = module_clear,
    .m_free = module_free,
    .m_slots = (PyModuleDef_Slot[]){
        {Py_mod_exec, module_exec},
#ifdef Py_mod_multiple_interpreters
        {Py_mod_multiple_interpreters, Py_MOD_PER_INTERPRETER_GIL_SUPPORTED},
#endif
        {0},
    },
    .m_methods = (PyMethodDef[]){
        {"bind", py_bind, METH_VARARGS},
        {"take", py_take, METH_O},
        {"scan", FUNCTION(py_scan), METH_FASTCALL},
        {"finish", py_finish, METH_O},
        {"dump", py_dump, METH_O},
        {"load", py_load, METH_VARARGS},
        {0},
    },
};

PyMODINIT_FUNC PyInit__speedups(void) { return PyModuleDef_Init(&definition); }
